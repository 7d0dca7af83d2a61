#include <algorithm>
#include <numeric>

#include "ir/shapes.h"
#include "ops/indexing/gather.h"
#include "ops/nn/layer_norm.h"
#include "ops/nn/softmax.h"
#include "ops/quantization/quantize.h"
#include "ops/reduction/argminmax.h"
#include "ops/shape/concat.h"
#include "ops/shape/depth_to_space.h"
#include "ops/shape/pad.h"
#include "ops/shape/slice.h"
#include "ops/shape/tile.h"
#include "ops/vision/resize.h"
#include "passes/layout/patterns.h"
#include "passes/layout/transpose_lookahead.h"

namespace intarsia::passes {
namespace {

/// State for moving a Transpose below `node`, whose input 0 is `source` transposed by `permutation`.
struct TransposeSinkContext {
  Rewriter& r;
  const Node& node;
  Value* source;
  Integers permutation;

  int64_t rank() const { return std::ssize(permutation); }
  int64_t to_source_axis(int64_t axis) const { return permutation[normalize_axis(axis, rank())]; }
  Integers to_source_axes(Integers axes) const {
    for (int64_t& axis : axes) axis = to_source_axis(axis);
    return axes;
  }

  /// Emits `op` on `source`, with input `index` replaced by `input` if `index` is not 0.
  Values emit(Op op, size_t index = 0, Value* input = nullptr) const {
    Values inputs = node.inputs;
    inputs.resize(std::max(inputs.size(), index + 1));
    inputs[index] = input;
    inputs[0] = source;
    return r.emit_unfolded(std::move(op), std::move(inputs));
  }

  Value* transpose_outputs(Values outputs) const {
    for (Value*& output : outputs) output = r.transpose(output, permutation);
    return r.replace_outputs(outputs);
  }

  /// Transposes an output from which the `dropped` axes of `source` were removed.
  Value* transpose_reduced_output(Value* output, const Integers& dropped) const {
    Integers kept;
    for (const int64_t axis : permutation) {
      if (std::ranges::count(dropped, axis) > 0) continue;
      kept.push_back(axis - std::ranges::count_if(dropped, [axis](int64_t other) { return other < axis; }));
    }
    return r.transpose(output, std::move(kept));
  }

  /// Emits `op` with its axis mapped to the corresponding axis of `source`.
  template <typename T>
  Values emit_on_source_axis(T op) const {
    op.axis = to_source_axis(op.axis);
    return emit(std::move(op));
  }

  Value* emit_with_source_axes(const std::optional<Integers>& axes) const {
    return axes ? transpose_outputs(emit(node.op, 3, r.indices(to_source_axes(*axes)))) : nullptr;
  }
};

Value* sink_through_reduce(const TransposeSinkContext& context, ops::Reduce reduce) {
  const auto reduced = reduce.get_reduced_axes(Inputs(context.node.operands()));
  if (!reduced) return nullptr;
  Integers axes;
  for (int64_t axis = 0; axis < context.rank(); ++axis) {
    if ((*reduced)[axis]) axes.push_back(context.permutation[axis]);
  }
  std::ranges::sort(axes);
  Value* result = context.emit(reduce, 1, context.r.indices(axes))[0];
  return context.transpose_reduced_output(result, reduce.keep_dims ? Integers() : axes);
}

std::shared_ptr<const Quantization> remap_quantization_axis(const TransposeSinkContext& context,
                                                            std::shared_ptr<const Quantization> quantization) {
  if (!quantization || quantization->per_tensor()) return quantization;
  auto remapped = std::make_shared<Quantization>(*quantization);
  remapped->axis = context.to_source_axis(remapped->axis);
  return remapped;
}

template <typename T>
Value* sink_through_block_op(const TransposeSinkContext& context, T op) {
  if (op.channels_last || context.permutation != ops::Transpose::to_channels_first(4).permutation) return nullptr;
  op.channels_last = true;
  return context.transpose_outputs(context.emit(op));
}

Value* sink_through_one_input(const TransposeSinkContext& context) {
  const Op& op = context.node.op;
  const Node& node = context.node;
  const int64_t last = context.rank() - 1;
  if (const auto* quantize = op.as<ops::Quantize>()) {
    return context.transpose_outputs(
        context.emit(ops::Quantize{{quantize->to.dtype, remap_quantization_axis(context, quantize->to.quantization)}}));
  }
  if (const auto* set = op.as<ops::SetQuantization>()) {
    return context.transpose_outputs(
        context.emit(ops::SetQuantization{remap_quantization_axis(context, set->quantization)}));
  }
  if (count_elementwise_operands(node) == 1) return context.transpose_outputs(context.emit(op));
  if (op.as<ops::Slice>()) return context.emit_with_source_axes(get_axes_operand(node, 3, node.inputs[1]->type.shape));
  if (op.as<ops::Pad>()) return context.emit_with_source_axes(get_axes_operand(node, 3, {context.rank()}));
  if (const auto* split = op.as<ops::Split>()) return context.transpose_outputs(context.emit_on_source_axis(*split));
  if (const auto* reduce = op.as<ops::Reduce>()) return sink_through_reduce(context, *reduce);
  if (const auto* depth_to_space = op.as<ops::DepthToSpace>()) return sink_through_block_op(context, *depth_to_space);
  if (const auto* space_to_depth = op.as<ops::SpaceToDepth>()) return sink_through_block_op(context, *space_to_depth);
  if (const auto* resize = op.as<ops::Resize>()) {
    ops::Resize remapped = *resize;
    remapped.axes = resize->axes.empty() ? context.permutation : context.to_source_axes(resize->axes);
    return context.transpose_outputs(context.emit(remapped));
  }
  if (const auto* argminmax = op.as<ops::ArgMinMax>()) {
    Value* result = context.emit_on_source_axis(*argminmax)[0];
    return context.transpose_reduced_output(
        result, argminmax->keep_dims ? Integers() : Integers{context.to_source_axis(argminmax->axis)});
  }
  if (op.as<ops::Tile>()) {
    return context.transpose_outputs(context.emit(
        op, 1, context.r.gather(node.inputs[1], context.r.indices(invert_permutation(context.permutation)))));
  }
  if (const auto* softmax = op.as<ops::Softmax>()) {
    const bool moves_off_last_axis =
        normalize_axis(softmax->axis, context.rank()) == last && context.permutation[last] != last;
    return moves_off_last_axis && !has_downstream_transpose(node, context.permutation)
               ? nullptr
               : context.transpose_outputs(context.emit_on_source_axis(*softmax));
  }
  if (const auto* gather = op.as<ops::Gather>(); gather && gather->batch_dims == 0) {
    return node.inputs[1]->type.rank() == 1 && has_downstream_transpose(node, context.permutation)
               ? context.transpose_outputs(context.emit_on_source_axis(*gather))
               : nullptr;
  }
  if (const auto* norm = op.as<ops::LayerNorm>()) {
    const auto is_absent_or_vector = [](const Value* term) { return !term || term->type.rank() <= 1; };
    const bool stays_on_last_axis =
        normalize_axis(norm->axis, context.rank()) == last && context.permutation[last] == last;
    return stays_on_last_axis && is_absent_or_vector(node.input(1)) && is_absent_or_vector(node.input(2))
               ? context.transpose_outputs(context.emit(op))
               : nullptr;
  }
  return nullptr;
}

/// Whether transposing `value`, after broadcasting to the rank of `permutation`, would copy data at run time.
bool requires_transpose_copy(Rewriter& r, const Value* value, const Integers& permutation) {
  Dims dims = r.dims(value);
  dims.insert(dims.begin(), permutation.size() - dims.size(), Dim{1});
  return !value->constant && !preserves_element_order(dims, permutation);
}

/// Returns a tensor that, transposed by `permutation`, broadcasts as `value` does.
Value* apply_inverse_transpose(Rewriter& r, Value* value, const Integers& permutation) {
  if (match_producer<ops::Transpose>(value) && get_permutation(*value->producer) == permutation)
    return get_producer_input(value);
  if (std::ranges::count(value->type.shape, 1) == value->type.rank()) return value;
  Integers added(permutation.size() - value->type.rank());
  std::iota(added.begin(), added.end(), 0);
  return r.transpose(r.unsqueeze(value, added), invert_permutation(permutation));
}

/// Sinks a Transpose through a Concat or an elementwise node, transposing the other operands to match.
Value* sink_through_all_inputs(Rewriter& r, const Node& node) {
  const int64_t rank = node.outputs[0]->type.rank();
  Integers permutation;
  for (const Value* input : node.inputs) {
    if (!match_producer<ops::Transpose>(input) || input->type.rank() != rank) continue;
    const bool reorders_elements =
        !preserves_element_order(r.dims(get_producer_input(input)), get_permutation(*input->producer));
    if (reorders_elements || permutation.empty()) permutation = get_permutation(*input->producer);
    if (reorders_elements) break;
  }
  if (permutation.empty()) return nullptr;

  const Integers inverse = invert_permutation(permutation);
  int saved_copies = 0;
  int added = 0;
  for (const Value* input : node.inputs) {
    if (!requires_transpose_copy(r, input, inverse)) continue;
    if (!match_producer<ops::Transpose>(input)) {
      ++added;
    } else if (get_permutation(*input->producer) == permutation) {
      ++saved_copies;
    }
  }
  // Transposing the result costs one more copy, unless it cancels a downstream Transpose.
  if (added > 0 && added + (has_downstream_transpose(node, permutation) ? -1 : 1) >= saved_copies) return nullptr;

  Values inputs;
  for (Value* input : node.inputs) inputs.push_back(apply_inverse_transpose(r, input, permutation));
  const auto* concat = node.op.as<ops::Concat>();
  Value* result = r.emit(concat ? ops::Concat{permutation[normalize_axis(concat->axis, rank)]} : node.op, inputs);
  r.mark_rewritten(result);
  return r.transpose(result, permutation);
}

}  // namespace

Value* sink_transpose(Rewriter& r, const Node& node) {
  if (node.op.as<ops::Concat>() || count_elementwise_operands(node) > 1) {
    return r.is_rewritten() ? nullptr : sink_through_all_inputs(r, node);
  }
  const Value* x = node.input(0);
  if (!x || !match_producer<ops::Transpose>(x) || x->type.rank() == 0) return nullptr;
  // The folding budget did not allow transposing these weights, and `move_quantized_weights` would undo this rewrite.
  if (node.op.as<ops::Dequantize>() && get_producer_input(x)->constant) return nullptr;
  return sink_through_one_input({r, node, get_producer_input(x), get_permutation(*x->producer)});
}

}  // namespace intarsia::passes
