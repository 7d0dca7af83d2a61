#include "ops/reduction/reduce.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "ops/support/element_iteration.h"
#include "ops/support/operand_checks.h"

namespace intarsia::ops {
namespace {

// In the order of ReduceKind.
constexpr std::string_view reduce_names[] = {
    "ReduceSum", "ReduceMean", "ReduceMin",       "ReduceMax",    "ReduceProd",
    "ReduceL1",  "ReduceL2",   "ReduceSumSquare", "ReduceLogSum", "ReduceLogSumExp",
};
static_assert(std::size(reduce_names) == static_cast<size_t>(ReduceKind::log_sum_exp) + 1);

/// The contiguous elements that reduce to one output.
struct ReductionRange {
  ConstTensorRef x;
  int64_t begin;
  int64_t count;

  template <typename Combine>
  double fold_doubles(double total, const Combine& combine) const {
    for (int64_t i = 0; i < count; ++i) total = combine(total, x.get_double(begin + i));
    return total;
  }

  template <typename Combine>
  WideInteger fold_integers(WideInteger total, const Combine& combine) const {
    for (int64_t i = 0; i < count; ++i) total = combine(total, load_wide_integer(x, begin + i));
    return total;
  }
};

double reduce_doubles(ReduceKind kind, const ReductionRange& range) {
  switch (kind) {
    case ReduceKind::sum: return range.fold_doubles(0, std::plus());
    case ReduceKind::mean: return reduce_doubles(ReduceKind::sum, range) / static_cast<double>(range.count);
    case ReduceKind::min:
      return range.fold_doubles(INFINITY, [](double t, double x) { return x < t || std::isnan(x) ? x : t; });
    case ReduceKind::max:
      return range.fold_doubles(-INFINITY, [](double t, double x) { return x > t || std::isnan(x) ? x : t; });
    case ReduceKind::product: return range.fold_doubles(1, std::multiplies());
    case ReduceKind::l1: return range.fold_doubles(0, [](double t, double x) { return t + std::abs(x); });
    case ReduceKind::l2: return std::sqrt(reduce_doubles(ReduceKind::sum_square, range));
    case ReduceKind::sum_square: return range.fold_doubles(0, [](double t, double x) { return t + x * x; });
    case ReduceKind::log_sum: return std::log(reduce_doubles(ReduceKind::sum, range));
    case ReduceKind::log_sum_exp: break;
  }
  const double max_value = reduce_doubles(ReduceKind::max, range);
  if (!std::isfinite(max_value)) return max_value;
  return max_value +
         std::log(range.fold_doubles(0, [max_value](double t, double x) { return t + std::exp(x - max_value); }));
}

/// Computes the reductions that are exact on integers; returns nullopt for the others.
std::optional<WideInteger> reduce_integers(ReduceKind kind, const ReductionRange& range) {
  using Wide = WideInteger;
  const DataType dtype = range.x.dtype();
  const bool is_signed = is_signed_integer(dtype);
  const Wide dtype_max = (Wide{1} << (dtype == DataType::boolean ? 1 : 8 * size_of(dtype) - is_signed)) - 1;
  switch (kind) {
    case ReduceKind::sum: return range.fold_integers(0, std::plus());
    case ReduceKind::mean: return range.fold_integers(0, std::plus()) / std::max<int64_t>(range.count, 1);
    case ReduceKind::min: return range.fold_integers(dtype_max, [](Wide t, Wide x) { return std::min(t, x); });
    case ReduceKind::max:
      return range.fold_integers(is_signed ? -dtype_max - 1 : 0, [](Wide t, Wide x) { return std::max(t, x); });
    case ReduceKind::product: return range.fold_integers(1, multiply_wrapping);
    case ReduceKind::l1: return range.fold_integers(0, [](Wide t, Wide x) { return t + (x < 0 ? -x : x); });
    case ReduceKind::sum_square:
      return range.fold_integers(0, [](Wide t, Wide x) { return t + multiply_wrapping(x, x); });
    default: return std::nullopt;
  }
}

}  // namespace

std::optional<std::vector<bool>> Reduce::get_reduced_axes(const Inputs& inputs) const {
  const auto axes = inputs.has(1) ? get_list_values(inputs, 1) : std::vector<int64_t>{};
  if (!axes) return std::nullopt;
  std::vector<bool> reduced(inputs.rank(0), axes->empty() && !noop_with_empty_axes);
  for (const int64_t axis : *axes) reduced[normalize_axis(axis, inputs.rank(0))] = true;
  return reduced;
}

std::string_view Reduce::name() const { return reduce_names[std::to_underlying(kind)]; }

Types Reduce::infer(const Inputs& inputs) const {
  const TensorType& x = inputs.type(0);
  const bool is_min_or_max = kind == ReduceKind::min || kind == ReduceKind::max;
  INTARSIA_REQUIRE(is_min_or_max || x.dtype != DataType::boolean, "unsupported input type {}", to_string(x));
  const auto reduced = get_reduced_axes(inputs);
  if (!reduced) {
    const int64_t dropped = keep_dims ? 0 : get_list_length(inputs, 1);
    // With several unknown axes the output rank is unknown, because they may contain duplicates.
    return {make_rearranged_type_with_rank(
        {x.dtype}, dropped == free_dim || dropped > std::min<int64_t>(x.rank(), 1) ? free_dim : x.rank() - dropped)};
  }
  Shape shape;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    if (keep_dims || !(*reduced)[axis]) shape.push_back((*reduced)[axis] ? 1 : x.shape[axis]);
  }
  return {{x.dtype, std::move(shape)}};
}

void Reduce::evaluate(const Inputs& inputs, Outputs outputs) const {
  const std::vector<bool> reduced = *get_reduced_axes(inputs);
  std::vector<int64_t> reduced_last;
  for (const bool is_reduced : {false, true}) {
    for (int64_t axis = 0; axis < inputs.rank(0); ++axis) {
      if (reduced[axis] == is_reduced) reduced_last.push_back(axis);
    }
  }
  const TensorPtr copy = std::ranges::is_sorted(reduced_last) ? nullptr : copy_transposed(inputs[0], reduced_last);
  const ConstTensorRef x = copy ? copy->ref() : inputs[0];
  const int64_t output_count = outputs[0].size();
  const int64_t count = x.size() / std::max<int64_t>(output_count, 1);
  for (int64_t n = 0; n < output_count; ++n) {
    const ReductionRange range{x, n * count, count};
    if (const auto exact = is_floating(x.dtype()) ? std::nullopt : reduce_integers(kind, range)) {
      outputs[0].set_int64(n, static_cast<int64_t>(*exact));
    } else {
      outputs[0].set_double(n, reduce_doubles(kind, range));
    }
  }
}

Attributes Reduce::attributes() const {
  return {{"keep_dims", int64_t{keep_dims}}, {"empty_axes_mean_none", int64_t{noop_with_empty_axes}}};
}

}  // namespace intarsia::ops
