#include "ops/quantization/quantize.h"
#include "ops/vision/resize.h"
#include "passes/legalize/patterns.h"

namespace intarsia::passes {

Value* promote_int8_to_float(Rewriter& r, const Node& node) {
  const auto* resize = node.op.as<ops::Resize>();
  const DataType dtype = node.outputs[0]->type.dtype;
  const auto* reduce = node.op.as<ops::Reduce>();
  const bool interpolates = resize && resize->mode != ops::ResizeMode::nearest;
  const bool is_min_or_max = reduce && (reduce->kind == ReduceKind::max || reduce->kind == ReduceKind::min);
  if ((!interpolates && !is_min_or_max) || !is_integer(dtype) || size_of(dtype) != 1) return nullptr;
  Value* float_result = r.emit_with_input(r.cast(node.inputs[0], DataType::float32))[0];
  return r.emit(ops::Quantize{ops::QuantizedType::per_tensor(dtype, 1, 0)}, {float_result});
}

}  // namespace intarsia::passes
