#include <algorithm>

#include "ops/nn/layer_norm.h"
#include "ops/nn/softmax.h"
#include "passes/fusion/patterns.h"

// Exporters compute row statistics with or without keep_dims, and insert reshapes anywhere. Those reshapes preserve the
// row order, so only the shape with which a statistic broadcasts against the full tensor matters.
namespace intarsia::passes {
namespace {

/// A reduction of x over the axes set in `axes`.
struct Reduction {
  Value* x = nullptr;
  std::vector<bool> axes;

  bool operator==(const Reduction&) const = default;
};

std::optional<Reduction> match_reduction(Value* value, ReduceKind kind) {
  value = skip_reshapes(value);
  const auto* reduce = match_producer<ops::Reduce>(value);
  if (!reduce || reduce->kind != kind) return std::nullopt;
  const auto axes = reduce->get_reduced_axes(Inputs(value->producer->operands()));
  if (!axes) return std::nullopt;
  return Reduction{get_producer_input(value), *axes};
}

/// Whether `statistic` broadcasts each row's value over that row.
bool broadcasts_per_row(Rewriter& r, const Value* statistic, const Reduction& reduction) {
  Dims expected = r.dims(reduction.x);
  for (size_t axis = 0; axis < expected.size(); ++axis) {
    if (reduction.axes[axis]) expected[axis] = Dim{1};
  }
  return r.dims(statistic) == expected;
}

std::optional<Reduction> match_mean(Rewriter& r, Value* value) {
  const auto scaled = match_scaled(skip_reshapes(value));
  if (!scaled) return match_reduction(value, ReduceKind::mean);
  auto sum = match_reduction(scaled->x, ReduceKind::sum);
  if (!sum) return std::nullopt;
  Dim count;
  for (size_t axis = 0; axis < sum->axes.size(); ++axis) {
    if (sum->axes[axis]) count = count * r.dims(sum->x)[axis];
  }
  // Tighter than is_close, to distinguish n from n - 1 on long rows.
  const bool divides_by_count = count.is_static() && std::abs(scaled->scalar * count.factor - 1) < 2e-7;
  return divides_by_count ? sum : std::nullopt;
}

Value* match_square(const Value* value) {
  return is_binary(value, BinaryKind::mul) && get_producer_input(value, 0) == get_producer_input(value, 1)
             ? get_producer_input(value)
             : nullptr;
}

std::optional<Reduction> match_mean_square(Rewriter& r, Value* value) {
  auto mean = match_mean(r, value);
  if (mean) mean->x = match_square(mean->x);
  return mean && mean->x ? mean : std::nullopt;
}

/// Matches x - mean(x).
std::optional<Reduction> match_centered(Rewriter& r, const Value* value) {
  if (!is_binary(value, BinaryKind::sub)) return std::nullopt;
  const auto mean = match_mean(r, get_producer_input(value, 1));
  return mean && mean->x == get_producer_input(value, 0) && broadcasts_per_row(r, get_producer_input(value, 1), *mean)
             ? mean
             : std::nullopt;
}

/// Matches mean((x - mean(x))^2), and mean(x^2) - mean(x)^2 with an optional clip at zero.
std::optional<Reduction> match_variance(Rewriter& r, Value* value) {
  if (const auto squares = match_mean_square(r, value)) {
    const auto centered = match_centered(r, squares->x);
    return centered && centered->axes == squares->axes ? centered : std::nullopt;
  }
  value = skip_reshapes(value);
  if (const auto* clip = match_producer<ops::Unary>(value); clip && *clip == ops::Unary::relu()) {
    value = skip_reshapes(get_producer_input(value));
  }
  if (!is_binary(value, BinaryKind::sub) ||
      !r.has_same_shape(get_producer_input(value, 0), get_producer_input(value, 1)))
    return std::nullopt;
  const auto squares = match_mean_square(r, get_producer_input(value, 0));
  Value* mean = match_square(skip_reshapes(get_producer_input(value, 1)));
  return squares && mean && match_mean(r, mean) == squares ? squares : std::nullopt;
}

/// root(moment + epsilon), where the root is a Sqrt or an Rsqrt, times an optional constant.
struct Deviation {
  Value* root = nullptr;
  Value* moment = nullptr;
  double epsilon = 0;
  Value* scale = nullptr;
};

std::optional<Deviation> match_deviation(Value* value, UnaryKind kind) {
  Deviation deviation{.root = value};
  if (kind == UnaryKind::rsqrt && is_binary(value, BinaryKind::mul)) {
    const int side = get_producer_input(value, 0)->constant ? 0 : 1;
    deviation = {.root = get_producer_input(value, 1 - side), .scale = get_producer_input(value, side)};
    if (!deviation.scale->constant) return std::nullopt;
  }
  const Value* root = skip_reshapes(deviation.root);
  if (!is_unary(root, kind)) return std::nullopt;
  const auto shifted = match_scalar_op(skip_reshapes(get_producer_input(root)), BinaryKind::add);
  deviation.moment = shifted ? shifted->x : get_producer_input(root);
  deviation.epsilon = shifted ? shifted->scalar : 0;
  return deviation;
}

Value* emit_norm(Rewriter& r, const Reduction& rows, const Deviation& deviation, bool rms) {
  const auto first = std::ranges::find(rows.axes, true);
  const bool trailing = first != rows.axes.end() && std::find(first, rows.axes.end(), false) == rows.axes.end();
  if (!trailing || !broadcasts_per_row(r, deviation.root, rows)) return nullptr;
  Value* normalized = r.emit(ops::LayerNorm{first - rows.axes.end(), deviation.epsilon, rms}, {rows.x});
  return deviation.scale ? r.mul(normalized, deviation.scale) : normalized;
}

/// Fuses numerator / deviation.
Value* fuse_quotient_norm(Rewriter& r, Value* numerator, const std::optional<Deviation>& deviation) {
  if (!deviation) return nullptr;
  const auto centered = match_centered(r, numerator);
  if (centered && match_variance(r, deviation->moment) == centered) return emit_norm(r, *centered, *deviation, false);
  const auto squares = match_mean_square(r, deviation->moment);
  return squares && squares->x == numerator ? emit_norm(r, *squares, *deviation, true) : nullptr;
}

/// Fuses TensorFlow's form, x * inverse + (bias - mean * inverse).
Value* fuse_distributed_norm(Rewriter& r, const Value* scaled, const Value* shift) {
  if (!is_binary(scaled, BinaryKind::mul)) return nullptr;
  const bool has_bias = is_binary(shift, BinaryKind::sub);
  if (!has_bias && !is_unary(shift, UnaryKind::neg)) return nullptr;
  const Value* scaled_mean = get_producer_input(shift, has_bias ? 1 : 0);
  if (!is_binary(scaled_mean, BinaryKind::mul)) return nullptr;
  for (const int side : {0, 1}) {
    Value* inverse = get_producer_input(scaled_mean, side);
    Value* mean = get_producer_input(scaled_mean, 1 - side);
    const auto deviation = match_deviation(inverse, UnaryKind::rsqrt);
    const auto rows = deviation ? match_variance(r, deviation->moment) : std::nullopt;
    if (!rows || match_mean(r, mean) != rows || !broadcasts_per_row(r, mean, *rows)) continue;
    if (!std::ranges::is_permutation(scaled->producer->inputs, Values{rows->x, inverse})) continue;
    Value* normalized = emit_norm(r, *rows, *deviation, false);
    return normalized && has_bias ? r.add(normalized, get_producer_input(shift, 0)) : normalized;
  }
  return nullptr;
}

}  // namespace

Value* fuse_layer_norm(Rewriter& r, const Node& node) {
  const auto* binary = node.op.as<ops::Binary>();
  if (!binary || !is_floating(node.outputs[0]->type.dtype)) return nullptr;
  if (binary->kind == BinaryKind::div) {
    return fuse_quotient_norm(r, node.inputs[0], match_deviation(node.inputs[1], UnaryKind::sqrt));
  }
  for (const int side : {0, 1}) {
    Value* a = node.inputs[side];
    Value* b = node.inputs[1 - side];
    Value* normalized = nullptr;
    if (binary->kind == BinaryKind::mul) normalized = fuse_quotient_norm(r, a, match_deviation(b, UnaryKind::rsqrt));
    if (binary->kind == BinaryKind::add) normalized = fuse_distributed_norm(r, a, b);
    if (normalized) return normalized;
  }
  return nullptr;
}

Value* fuse_norm_affine(Rewriter& r, const Node& node) {
  const bool is_scale = is_binary(node.outputs[0], BinaryKind::mul);
  if (!is_scale && !is_binary(node.outputs[0], BinaryKind::add)) return nullptr;
  const int side = node.inputs[0]->constant ? 0 : 1;
  Value* term = node.inputs[side];
  const Value* normalized = node.inputs[1 - side];
  const auto* norm = match_single_use_producer<ops::LayerNorm>(normalized);
  if (!norm || !term->constant || !r.has_same_shape(normalized, node.outputs[0])) return nullptr;
  if (get_producer_input(normalized, 2) || (is_scale && get_producer_input(normalized, 1))) return nullptr;
  // `term` must be the same for every row.
  const Dims& dims = r.dims(normalized);
  const Dims row(dims.begin() + (norm->axis < 0 ? norm->axis + std::ssize(dims) : norm->axis), dims.end());
  const Dims& term_dims = r.dims(term);
  if (term_dims.size() < row.size() || multiply_dims(term_dims) != multiply_dims(row) ||
      !std::equal(row.rbegin(), row.rend(), term_dims.rbegin())) {
    return nullptr;
  }
  term = r.reshape_as(term, row);
  return r.emit_like(*normalized->producer, *norm,
                     is_scale ? Values{get_producer_input(normalized), term}
                              : Values{get_producer_input(normalized), get_producer_input(normalized, 1), term});
}

Value* fuse_softmax(Rewriter& r, const Node& node) {
  if (!is_binary(node.outputs[0], BinaryKind::div) || !is_unary(node.inputs[0], UnaryKind::exp)) return nullptr;
  const auto sum = match_reduction(node.inputs[1], ReduceKind::sum);
  if (!sum || sum->x != node.inputs[0] || std::ranges::count(sum->axes, true) != 1 ||
      !broadcasts_per_row(r, node.inputs[1], *sum)) {
    return nullptr;
  }
  Value* x = get_producer_input(node.inputs[0]);
  if (is_binary(x, BinaryKind::sub)) {
    const Reduction rows{get_producer_input(x, 0), sum->axes};
    if (match_reduction(get_producer_input(x, 1), ReduceKind::max) == rows &&
        broadcasts_per_row(r, get_producer_input(x, 1), rows))
      x = rows.x;
  }
  return r.emit(ops::Softmax{std::ranges::find(sum->axes, true) - sum->axes.begin()}, {x});
}

}  // namespace intarsia::passes
