#include <algorithm>

#include "ir/shapes.h"
#include "ops/linalg/matmul.h"
#include "ops/nn/conv.h"
#include "passes/fusion/patterns.h"

namespace intarsia::passes {
namespace {

template <typename ProducerOp>
Value* fuse_epilogue_activation(Rewriter& r, const Node& node) {
  const auto* activation = node.op.as<ops::Unary>();
  const auto* producer_op = activation ? match_single_use_producer<ProducerOp>(node.inputs[0]) : nullptr;
  if (!producer_op || producer_op->activation || !is_floating(node.outputs[0]->type.dtype)) return nullptr;
  ProducerOp fused = *producer_op;
  fused.activation = *activation;
  const Node& original = *node.inputs[0]->producer;
  return r.emit_like(original, fused, original.inputs);
}

Value* fuse_residual(Rewriter& r, const Node& node) {
  if (!is_binary(node.outputs[0], BinaryKind::add)) return nullptr;
  for (const int side : {0, 1}) {
    const Value* accumulator = node.inputs[side];
    Value* residual = node.inputs[1 - side];
    if (!match_single_use_producer<ops::Conv>(accumulator) && !match_single_use_producer<ops::MatMul>(accumulator))
      continue;
    if (!is_unfused_conv_or_matmul(accumulator->producer) ||
        !std::ranges::equal(accumulator->type.shape, residual->type.shape, are_dims_compatible) ||
        !std::ranges::equal(r.dims(accumulator), r.dims(residual),
                            [](const Dim& a, const Dim& b) { return a.is(1) == b.is(1); })) {
      continue;
    }
    return r.emit_like(*accumulator->producer, accumulator->producer->op,
                       {get_producer_input(accumulator, 0), get_producer_input(accumulator, 1),
                        get_producer_input(accumulator, 2), residual});
  }
  return nullptr;
}

}  // namespace

Value* fuse_epilogue(Rewriter& r, const Node& node) {
  if (Value* fused = fuse_epilogue_activation<ops::Conv>(r, node)) return fused;
  if (Value* fused = fuse_epilogue_activation<ops::MatMul>(r, node)) return fused;
  return fuse_residual(r, node);
}

}  // namespace intarsia::passes
