#include "ops/shape/slice.h"

#include <algorithm>
#include <numeric>

#include "base/checked_math.h"
#include "ops/support/operand_checks.h"

namespace intarsia::ops {
namespace {

/// The index range of a slice along one axis. `count` is `free_dim` while the bounds or the dimension are unknown.
struct SlicedAxis {
  int64_t axis = 0;
  int64_t start = 0;
  int64_t count = free_dim;
  int64_t step = 1;
};

SlicedAxis clamp_slice(int64_t axis, int64_t dim_size, int64_t start, int64_t end, int64_t step) {
  INTARSIA_REQUIRE(step != 0, "slice step must not be zero");
  if (dim_size <= 0) return {axis, 0, dim_size};
  const auto wrapped = [dim_size](int64_t index) { return index < 0 ? index + dim_size : index; };
  step = std::clamp(step, -dim_size, dim_size);
  start = std::clamp<int64_t>(wrapped(start), 0, step > 0 ? dim_size : dim_size - 1);
  end = step > 0 ? std::clamp<int64_t>(wrapped(end), 0, dim_size) : std::clamp<int64_t>(wrapped(end), -1, dim_size - 1);
  const int64_t distance = step > 0 ? end - start : start - end;
  return {axis, start, distance > 0 ? ceil_div(distance, std::abs(step)) : 0, step};
}

/// Returns nullopt if the sliced axes are not known yet.
std::optional<std::vector<SlicedAxis>> resolve_sliced_axes(const Inputs& inputs) {
  const Shape& shape = inputs.shape(0);
  const auto starts = get_list_values(inputs, 1);
  const auto ends = get_list_values(inputs, 2);
  auto axes = inputs.has(3) ? get_list_values(inputs, 3) : std::nullopt;
  const auto steps = inputs.has(4) ? get_list_values(inputs, 4) : std::nullopt;

  const int64_t count = axes ? std::ssize(*axes) : get_list_length(inputs, 1);
  INTARSIA_REQUIRE(count <= std::ssize(shape), "cannot slice {} axes of {}", count, to_string(inputs.type(0)));
  for (size_t index = 1; index <= 4; ++index) {
    INTARSIA_REQUIRE(!inputs.has(index) || are_dims_compatible(get_list_length(inputs, index), count),
                     "starts, ends, axes and steps must have the same length");
  }
  if (!axes) {
    if (inputs.has(3) || count == free_dim) return std::nullopt;
    axes.emplace(count);
    std::ranges::iota(*axes, 0);
  }
  make_axis_mask(*axes, std::ssize(shape));

  const bool has_known_bounds = starts && ends && (steps || !inputs.has(4));
  std::vector<SlicedAxis> result;
  for (int64_t i = 0; i < count; ++i) {
    const int64_t axis = normalize_axis((*axes)[i], std::ssize(shape));
    result.push_back(has_known_bounds
                         ? clamp_slice(axis, shape[axis], (*starts)[i], (*ends)[i], steps ? (*steps)[i] : 1)
                         : SlicedAxis{axis});
  }
  return result;
}

Shape compute_split_sizes(const Split& op, const Inputs& inputs, int64_t dim_size) {
  Shape sizes(op.count, free_dim);
  if (inputs.has(1)) {
    INTARSIA_REQUIRE(are_dims_compatible(get_list_length(inputs, 1), op.count),
                     "expected {} split sizes, one per output, got {}", op.count, get_list_length(inputs, 1));
    const auto explicit_sizes = inputs.get_int64s(1);
    if (!explicit_sizes) return sizes;
    int64_t total = 0;
    for (const int64_t size : *explicit_sizes) {
      INTARSIA_REQUIRE(size >= 0, "split size must be non-negative, got {}", size);
      total = checked_add(total, size);
    }
    INTARSIA_REQUIRE(are_dims_compatible(total, dim_size), "split sizes {} do not sum to the axis size {}",
                     to_string(*explicit_sizes), dim_size);
    return *explicit_sizes;
  }
  if (dim_size == free_dim) return sizes;
  std::ranges::fill(sizes, ceil_div(dim_size, op.count));
  sizes.back() = dim_size - checked_mul(sizes[0], op.count - 1);
  INTARSIA_REQUIRE(sizes.back() >= 0, "cannot split an axis of size {} into {} chunks", dim_size, op.count);
  return sizes;
}

}  // namespace

Types Slice::infer(const Inputs& inputs) const {
  const TensorType& x = inputs.type(0);
  const auto axes = resolve_sliced_axes(inputs);
  if (!axes) return {make_rearranged_type_with_rank(x, x.rank())};
  Shape shape = x.shape;
  for (const SlicedAxis& sliced : *axes) shape[sliced.axis] = sliced.count;
  return {make_rearranged_type(x, std::move(shape))};
}

Layout Slice::view(const Inputs& inputs, const Layout& input, size_t /*output*/) const {
  const auto axes = resolve_sliced_axes(inputs);
  Layout layout = input;
  for (const SlicedAxis& sliced : *axes)
    layout = layout.slice_axis(sliced.axis, sliced.start, sliced.count, sliced.step);
  return layout;
}

Types Split::infer_unranked(const Inputs& inputs) const {
  INTARSIA_REQUIRE(count > 0, "output count must be positive, got {}", count);
  Types types(count, make_rearranged_type_with_rank(inputs.type(0), free_dim));
  return types;
}

Attributes Split::attributes() const { return {{"axis", axis}, {"count", count}}; }

Types Split::infer(const Inputs& inputs) const {
  const TensorType& x = inputs.type(0);
  const int64_t normalized_axis = normalize_axis(axis, x.rank());
  Types types = infer_unranked(inputs);
  const Shape sizes = compute_split_sizes(*this, inputs, x.shape[normalized_axis]);
  for (int64_t i = 0; i < count; ++i) {
    types[i] = make_rearranged_type(x, x.shape);
    types[i].shape[normalized_axis] = sizes[i];
  }
  return types;
}

Layout Split::view(const Inputs& inputs, const Layout& input, size_t output) const {
  const int64_t normalized_axis = normalize_axis(axis, input.rank());
  const auto index = static_cast<int64_t>(output);
  if (!inputs.has(1)) {
    const int64_t size = ceil_div(input.shape[normalized_axis], count);
    return input.slice_axis(normalized_axis, index * size, std::min(size, input.shape[normalized_axis] - index * size));
  }
  const ConstTensorRef sizes = inputs[1];
  int64_t start = 0;
  for (int64_t i = 0; i < index; ++i) start += sizes.get_int64(i);
  return input.slice_axis(normalized_axis, start, sizes.get_int64(index));
}

}  // namespace intarsia::ops
