#include "ops/support/double_tensor.h"

#include <algorithm>

#include "base/checked_math.h"
#include "base/error.h"
#include "base/layout.h"
#include "ir/shapes.h"

namespace intarsia::ops {
namespace {

DoubleTensor copy_from_layout(const DoubleTensor& source, const Layout& selection) {
  DoubleTensor result = DoubleTensor::make_filled(selection.shape);
  copy_elements(reinterpret_cast<const std::byte*>(source.values.data()), selection,
                reinterpret_cast<std::byte*>(result.values.data()), Layout::make_dense(result.shape), sizeof(double));
  return result;
}

}  // namespace

DoubleTensor DoubleTensor::make_filled(Shape shape, double value) {
  const int64_t count = checked_product(shape);
  return {std::move(shape), std::vector<double>(count, value)};
}

DoubleTensor DoubleTensor::permute_axes(std::span<const int64_t> permutation) const {
  return copy_from_layout(*this, Layout::make_dense(shape).permute_axes(permutation));
}

DoubleTensor DoubleTensor::broadcast_to(const Shape& target) const {
  return copy_from_layout(*this, Layout::make_dense(shape).broadcast_to(target));
}

void require_floats(const Inputs& inputs, std::initializer_list<size_t> indices) {
  INTARSIA_REQUIRE(is_floating(inputs.dtype(0)), "input 0 must be floating-point, got {}", to_string(inputs.type(0)));
  for (const size_t index : indices) {
    INTARSIA_REQUIRE(!inputs.has(index) || inputs.dtype(index) == inputs.dtype(0),
                     "input {} must be {} to match input 0, got {}", index, name_of(inputs.dtype(0)),
                     to_string(inputs.type(index)));
  }
}

void require_broadcasts_to(std::string_view what, const Shape& shape, const Shape& target) {
  const auto can_broadcast = [](int64_t dim_size, int64_t target_size) {
    return dim_size == 1 || are_dims_compatible(dim_size, target_size);
  };
  INTARSIA_REQUIRE(
      shape.size() <= target.size() && std::equal(shape.rbegin(), shape.rend(), target.rbegin(), can_broadcast),
      "{} of shape {} does not broadcast to {}", what, to_string(shape), to_string(target));
}

void require_shape(const Inputs& inputs, size_t index, std::string_view what, const Shape& expected) {
  INTARSIA_REQUIRE(!inputs.has(index) || std::ranges::equal(inputs.shape(index), expected, are_dims_compatible),
                   "{} must have shape {}, got {}", what, to_string(expected), to_string(inputs.shape(index)));
}

}  // namespace intarsia::ops
