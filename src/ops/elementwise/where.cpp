#include "ops/elementwise/where.h"

#include "ops/support/element_iteration.h"
#include "ops/support/operand_checks.h"

namespace intarsia::ops {

Types Where::infer(const Inputs& inputs) const {
  TensorType type = std::move(infer_unranked(inputs)[0]);
  return {type.with_shape(broadcast_shapes(inputs.shape(0), broadcast_shapes(inputs.shape(1), inputs.shape(2))))};
}

Types Where::infer_unranked(const Inputs& inputs) const {
  INTARSIA_REQUIRE(inputs.dtype(0) == DataType::boolean, "the condition must be bool, got {}",
                   to_string(inputs.type(0)));
  require_same_dtype(inputs, 1, 2);
  TensorType type = make_rearranged_type_with_rank(inputs.type(1), free_dim);
  if (type != make_rearranged_type_with_rank(inputs.type(2), free_dim)) type.quantization = nullptr;
  return {type};
}

void Where::evaluate(const Inputs& inputs, Outputs outputs) const {
  const ConstTensorRef condition = inputs[0];
  const ConstTensorRef a = inputs[1];
  const ConstTensorRef b = inputs[2];
  const Shape& shape = outputs[0].shape();
  for_each_offset<3>(
      {make_broadcast_layout(condition, shape), make_broadcast_layout(a, shape), make_broadcast_layout(b, shape)},
      [&](int64_t n, const auto& offsets) {
        const bool is_true = condition.get_int64(offsets[0]) != 0;
        copy_element_range(is_true ? a : b, is_true ? offsets[1] : offsets[2], outputs[0], n);
      });
}

}  // namespace intarsia::ops
