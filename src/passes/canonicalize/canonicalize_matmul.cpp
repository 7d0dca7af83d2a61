#include <algorithm>

#include "ops/linalg/matmul.h"
#include "passes/canonicalize/patterns.h"

namespace intarsia::passes {

Value* fold_weight_transpose(Rewriter& r, const Node& node) {
  const auto* matmul = node.op.as<ops::MatMul>();
  if (!matmul) return nullptr;
  const Value* weights = node.inputs[1];
  if (!match_producer<ops::Transpose>(weights) || !get_producer_input(weights)->constant ||
      get_permutation(*weights->producer) != Integers{1, 0}) {
    return nullptr;
  }
  ops::MatMul folded = *matmul;
  folded.transpose_b = !folded.transpose_b;
  Values inputs = node.inputs;
  inputs[1] = get_producer_input(weights);
  return r.emit(folded, std::move(inputs));
}

Value* unflatten_matmul(Rewriter& r, const Node& node) {
  if (!is_reshape(&node)) return nullptr;
  const Value* rows = node.inputs[0];
  const auto* matmul = match_single_use_producer<ops::MatMul>(rows);
  if (!matmul || matmul->transpose_a || get_producer_input(rows, 3) || get_producer_input(rows, 1)->type.rank() != 2)
    return nullptr;
  const Value* flat = get_producer_input(rows);
  if (!is_reshape(flat->producer) || flat->type.rank() < 2) return nullptr;
  Dims unflattened = r.dims(node.outputs[0]);
  if (unflattened.size() < 2 || unflattened.back() != r.dims(rows).back()) return nullptr;
  unflattened.back() = r.dims(flat).back();
  Value* x = r.reshape_as(get_producer_input(flat), unflattened);
  return x ? r.emit_like(*rows->producer, *matmul, {x, get_producer_input(rows, 1), get_producer_input(rows, 2)})
           : nullptr;
}

Value* hoist_above_reshape(Rewriter& r, const Node& node) {
  if (!node.op.as<ops::Unary>() && !node.op.as<ops::Binary>()) return nullptr;
  const size_t side = node.inputs[0]->constant ? node.inputs.size() - 1 : 0;
  const Value* reshaped = node.inputs[side];
  if (!reshaped->get_single_user() || !is_reshape(reshaped->producer)) return nullptr;
  Value* accumulator = get_producer_input(reshaped);
  if (!accumulator->get_single_user() || !is_unfused_conv_or_matmul(accumulator->producer) ||
      accumulator->type.rank() == 0)
    return nullptr;
  Values inputs = node.inputs;
  inputs[side] = accumulator;
  if (inputs.size() == 2) {
    Value*& term = inputs[1 - side];
    if (!r.is_channel_constant(term, reshaped)) return nullptr;
    const int64_t count = term->type.element_count();
    if (count != 1 && !r.dims(accumulator).back().is(count)) return nullptr;
    term = r.reshape(term, {count});
  }
  Values reshape_inputs = reshaped->producer->inputs;
  reshape_inputs[0] = r.emit(node.op, std::move(inputs));
  return r.emit_like(*reshaped->producer, reshaped->producer->op, std::move(reshape_inputs));
}

}  // namespace intarsia::passes
