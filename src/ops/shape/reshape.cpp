#include "ops/shape/reshape.h"

#include <algorithm>
#include <ranges>

#include "base/string_join.h"
#include "ops/support/operand_checks.h"

namespace intarsia::ops {
namespace {

/// Returns the dimension that -1 resolves to. Copied axes cancel, so it may be static even if they are dynamic.
int64_t infer_wildcard_dim(const TensorType& x, const Shape& requested, bool allow_zero) {
  Shape input_dims = x.shape;
  Shape target_dims = requested;
  for (size_t axis = 0; axis < target_dims.size(); ++axis) {
    const bool copied = target_dims[axis] == 0 && !allow_zero;
    if (copied) input_dims[axis] = 1;
    if (copied || target_dims[axis] == -1) target_dims[axis] = 1;
  }
  const int64_t total = compute_dim_product(input_dims);
  const int64_t divisor = compute_dim_product(target_dims);
  INTARSIA_REQUIRE(divisor != 0, "target shape must not contain both -1 and 0");
  if (total == free_dim) return free_dim;
  return total / divisor;
}

std::string format_target_shape(const Shape& requested) {
  const auto format_dim = [](int64_t dim) { return std::to_string(dim); };
  return '[' + join_strings(requested | std::views::transform(format_dim), ",") + ']';
}

}  // namespace

Types Reshape::infer_unranked(const Inputs& inputs) const { return infer(inputs); }

Types Reshape::infer(const Inputs& inputs) const {
  const TensorType& x = inputs.type(0);
  const auto requested = get_list_values(inputs, 1);
  if (!requested) return {make_rearranged_type_with_rank(x, get_list_length(inputs, 1))};

  Shape shape = *requested;
  INTARSIA_REQUIRE(std::ranges::count(shape, -1) <= 1 && std::ranges::all_of(shape, [](int64_t n) { return n >= -1; }),
                   "invalid target shape {}: at most one dimension may be negative, and it must be -1",
                   format_target_shape(shape));
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    if (shape[axis] != 0 || allow_zero) continue;
    INTARSIA_REQUIRE(!x.has_rank || axis < x.rank(), "input {} has no axis {} for a target dimension of 0 to copy",
                     to_string(x), axis);
    shape[axis] = x.has_rank ? x.shape[axis] : free_dim;
  }
  if (!x.has_rank) return {make_rearranged_type(x, std::move(shape))};

  if (const auto wildcard = std::ranges::find(*requested, -1); wildcard != requested->end()) {
    shape[wildcard - requested->begin()] = infer_wildcard_dim(x, *requested, allow_zero);
  }
  INTARSIA_REQUIRE(are_dims_compatible(compute_dim_product(shape), compute_dim_product(x.shape)),
                   "cannot reshape {} to {}", to_string(x), format_target_shape(*requested));
  return {make_rearranged_type(x, std::move(shape))};
}

Layout Reshape::view(const Inputs& /*inputs*/, const Layout& input, size_t /*output*/) const { return input; }

Types Flatten::infer_unranked(const Inputs& inputs) const {
  return {make_rearranged_type_with_rank(inputs.type(0), 2)};
}

Types Flatten::infer(const Inputs& inputs) const {
  const TensorType& x = inputs.type(0);
  const int64_t split = axis == x.rank() ? axis : normalize_axis(axis, x.rank());
  const std::span dims(x.shape);
  return {make_rearranged_type(x, {compute_dim_product(dims.first(split)), compute_dim_product(dims.subspan(split))})};
}

Layout Flatten::view(const Inputs& /*inputs*/, const Layout& input, size_t /*output*/) const { return input; }

Types Squeeze::infer(const Inputs& inputs) const {
  const TensorType& x = inputs.type(0);
  Shape shape;
  if (!inputs.has(1)) {
    if (!x.is_static()) return {make_rearranged_type_with_rank(x, free_dim)};
    std::ranges::remove_copy(x.shape, std::back_inserter(shape), 1);
    return {make_rearranged_type(x, std::move(shape))};
  }
  const int64_t count = get_list_length(inputs, 1);
  INTARSIA_REQUIRE(count <= x.rank(), "cannot squeeze {} axes of {}", count, to_string(x));
  const auto axes = inputs.get_int64s(1);
  if (!axes) return {make_rearranged_type_with_rank(x, count == free_dim ? free_dim : x.rank() - count)};

  const std::vector<bool> dropped = make_axis_mask(*axes, x.rank());
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    INTARSIA_REQUIRE(!dropped[axis] || are_dims_compatible(x.shape[axis], 1),
                     "cannot squeeze axis {} of {}: its size is not 1", axis, to_string(x));
    if (!dropped[axis]) shape.push_back(x.shape[axis]);
  }
  return {make_rearranged_type(x, std::move(shape))};
}

Layout Squeeze::view(const Inputs& /*inputs*/, const Layout& input, size_t /*output*/) const { return input; }

Types Unsqueeze::infer(const Inputs& inputs) const {
  const TensorType& x = inputs.type(0);
  const int64_t count = get_list_length(inputs, 1);
  TensorType type =
      make_rearranged_type_with_rank(x, count == free_dim ? free_dim : x.rank() + std::min(count, max_tensor_rank + 1));
  if (const auto axes = inputs.get_int64s(1)) {
    const std::vector<bool> inserted = make_axis_mask(*axes, type.rank());
    auto input_dim = x.shape.begin();
    for (int64_t axis = 0; axis < type.rank(); ++axis) type.shape[axis] = inserted[axis] ? 1 : *input_dim++;
  }
  return {std::move(type)};
}

Layout Unsqueeze::view(const Inputs& /*inputs*/, const Layout& input, size_t /*output*/) const { return input; }

}  // namespace intarsia::ops
