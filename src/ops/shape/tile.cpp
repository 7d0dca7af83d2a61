#include "ops/shape/tile.h"

#include "ops/support/operand_checks.h"

namespace intarsia::ops {

Types Tile::infer(const Inputs& inputs) const {
  const TensorType& x = inputs.type(0);
  Shape shape = get_shape_operand(inputs, 1).value_or(Shape(x.rank(), free_dim));
  INTARSIA_REQUIRE(std::ssize(shape) == x.rank(), "input {} requires {} repeats, got {}", to_string(x), x.rank(),
                   shape.size());
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    const int64_t factors[] = {shape[axis], x.shape[axis]};
    shape[axis] = compute_dim_product(factors);
  }
  return {make_rearranged_type(x, std::move(shape))};
}

Layout Tile::view(const Inputs& inputs, const Layout& input, size_t /*output*/) const {
  Layout tiled{.offset = input.offset};
  for (int64_t axis = 0; axis < input.rank(); ++axis) {
    tiled.shape.insert(tiled.shape.end(), {inputs[1].get_int64(axis), input.shape[axis]});
    tiled.strides.insert(tiled.strides.end(), {0, input.strides[axis]});
  }
  return tiled;
}

}  // namespace intarsia::ops
