#include "opencl/ops/epilogue.h"

#include "base/checked_math.h"
#include "base/error.h"
#include "opencl/ops/elementwise.h"

namespace intarsia::opencl {

void check_activation_support(const NodeView& node, const Device& /*device*/) {
  const std::string_view name = node.get_string("activation");
  if (!find_unary_function(name, node)) fail(ErrorCode::unsupported, "the activation {} has no kernel", name);
}

void lower_with_epilogue(const NodeView& node, Lowering& lowering, const Shape& shape,
                         FunctionRef<Launch(const Epilogue&)> make_launch) {
  const int64_t element_count = node.outputs()[0].element_count();
  const UnaryFunction activation = *find_unary_function(node.get_string("activation"), node);
  const DeviceTensor bias = lowering.get_dense_input(bias_input);
  const bool residual_broadcasts =
      node.inputs().has(residual_input) &&
      (checked_product(shape) != element_count || node.inputs().type(residual_input).element_count() != element_count);
  if (!residual_broadcasts) {
    lowering.add_launch(
        make_launch({bias, lowering.get_dense_input(residual_input), activation, lowering.allocate_output()}));
    return;
  }
  const DeviceTensor biased = lowering.allocate_temporary(shape);
  lowering.add_launch(make_launch({.bias = bias, .y = biased}));
  const Expression sum = apply_binary(lowering, op_add, Expression(biased), lowering.get_expression(residual_input));
  lowering.set_output(apply_unary(lowering, activation, sum));
}

DeviceTensor get_gemm_input(Lowering& lowering, int64_t channels) {
  const DeviceTensor view = lowering.get_input(0);
  const bool keeps_view = channels % 4 != 0 || has_vector_loads(lowering.get_target(), view, channels);
  return keeps_view ? view : lowering.get_dense_input(0);
}

}  // namespace intarsia::opencl
