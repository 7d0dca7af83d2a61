#include "ops/shape/expand.h"

#include "ops/support/operand_checks.h"

namespace intarsia::ops {

Types Expand::infer(const Inputs& inputs) const {
  const TensorType& x = inputs.type(0);
  const auto shape = get_shape_operand(inputs, 1);
  return {shape ? make_rearranged_type(x, broadcast_shapes(x.shape, *shape))
                : make_rearranged_type_with_rank(x, free_dim)};
}

Layout Expand::view(const Inputs& inputs, const Layout& input, size_t /*output*/) const {
  return input.broadcast_to(infer(inputs)[0].shape);
}

}  // namespace intarsia::ops
