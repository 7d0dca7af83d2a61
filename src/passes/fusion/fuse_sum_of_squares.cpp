#include "passes/fusion/patterns.h"

namespace intarsia::passes {

Value* fuse_sum_of_squares(Rewriter& r, const Node& node) {
  const auto* reduce = node.op.as<ops::Reduce>();
  if (!reduce || reduce->kind != ReduceKind::sum) return nullptr;
  const Value* square = node.inputs[0];
  if (!square->get_single_user() || !is_binary(square, BinaryKind::mul) ||
      get_producer_input(square, 0) != get_producer_input(square, 1) || !is_floating(square->type.dtype)) {
    return nullptr;
  }
  ops::Reduce fused = *reduce;
  fused.kind = ReduceKind::sum_square;
  return r.emit(fused, {get_producer_input(square), node.input(1)});
}

}  // namespace intarsia::passes
