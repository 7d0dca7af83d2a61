#include <algorithm>
#include <cmath>

#include "ir/shapes.h"
#include "ops/indexing/gather.h"
#include "ops/nn/pool.h"
#include "ops/quantization/quantize.h"
#include "ops/reduction/argminmax.h"
#include "ops/shape/concat.h"
#include "ops/shape/pad.h"
#include "ops/shape/slice.h"
#include "ops/vision/resize.h"
#include "passes/quantization/monotonic_quantization.h"
#include "passes/quantization/patterns.h"

namespace intarsia::passes {
namespace {

/// Whether every pooling window overlaps the input, so that no float result is -infinity.
bool has_no_empty_window(const Node& node, const ops::Pool& pool) {
  const auto overlaps_input = [](const ops::WindowAxis& axis) {
    return std::max(axis.pad_begin, axis.pad_end) < axis.kernel && (axis.dilation == 1 || axis.input >= axis.span());
  };
  return std::ranges::all_of(pool.resolve_axes(node.inputs[0]->type.shape), overlaps_input);
}

/// Whether each output element is an element of input 0, selected by index or by comparison.
bool is_element_selection(const Node& node) {
  const Op& op = node.op;
  if (const auto* pool = op.as<ops::Pool>())
    return pool->kind == ops::PoolKind::max && has_no_empty_window(node, *pool);
  if (const auto* pad = op.as<ops::Pad>()) return pad->mode != ops::PadMode::constant;
  if (const auto* reduce = op.as<ops::Reduce>()) {
    const Shape& x = node.inputs[0]->type.shape;
    return (reduce->kind == ReduceKind::max || reduce->kind == ReduceKind::min) && std::ranges::count(x, 0) == 0;
  }
  if (const auto* resize = op.as<ops::Resize>()) {
    return resize->mode == ops::ResizeMode::nearest &&
           resize->coordinates != ops::ResizeCoordinates::tf_crop_and_resize;
  }
  return (op.is_view() && !op.as<ops::SetQuantization>()) || op.as<ops::Gather>();
}

/// Returns the fill value of a constant-mode Pad, if it is known.
std::optional<float> get_pad_value(const Node& node) {
  const auto* pad = node.op.as<ops::Pad>();
  if (!pad || pad->mode != ops::PadMode::constant) return std::nullopt;
  const auto value = node.input(2) ? get_splat_value(node.inputs[2]) : 0;
  return value ? std::optional(static_cast<float>(*value)) : std::nullopt;
}

/// Re-emits a node that selects or pads elements, with the quantized form of its input 0.
Values emit_on_quantized(Rewriter& r, const Node& node, Value* quantized) {
  const ops::QuantizedType type = ops::QuantizedType::from_type(quantized->type);
  Values inputs = node.inputs;
  inputs[0] = quantized;
  if (const auto value = get_pad_value(node)) {
    inputs.resize(std::max<size_t>(inputs.size(), 3));
    inputs[2] = r.scalar(type.dtype, static_cast<double>(type.quantize(*value)));
  }
  Values outputs = r.emit_like(node, node.op, std::move(inputs))->producer->outputs;
  if (!outputs[0]->type.quantization) outputs[0] = r.emit(ops::SetQuantization{type.quantization}, {outputs[0]});
  return outputs;
}

Value* emit_dequantize(Rewriter& r, Value* quantized) { return r.emit_unfolded(ops::Dequantize{}, {quantized})[0]; }

Value* emit_quantized_concat(Rewriter& r, const Node& node, const ops::QuantizedType& type, Values parts) {
  Value* joined = r.emit_like(node, node.op, std::move(parts));
  return r.emit(ops::SetQuantization{type.quantization}, {joined});
}

Value* sink_through_concat(Rewriter& r, const Node& node, const ops::QuantizedType& type) {
  Values parts;
  for (const Value* part : node.inputs) {
    Value* quantized = match_monotonic_dequantize(part);
    if (!quantized || ops::QuantizedType::from_type(quantized->type) != type) return nullptr;
    parts.push_back(quantized);
  }
  return emit_dequantize(r, emit_quantized_concat(r, node, type, std::move(parts)));
}

/// Returns the axis of `to` that corresponds to `axis` of `from` in a reshape, if there is one.
std::optional<int64_t> map_axis_through_reshape(const Shape& from, int64_t axis, const Shape& to) {
  const int64_t before = compute_dim_product(std::span(from).first(axis));
  for (int64_t candidate = 0; candidate < std::ssize(to); ++candidate) {
    if (to[candidate] == from[axis] && compute_dim_product(std::span(to).first(candidate)) == before) return candidate;
  }
  return std::nullopt;
}

}  // namespace

Value* sink_dequantize(Rewriter& r, const Node& node) {
  Value* quantized = node.input(0) ? match_monotonic_dequantize(node.inputs[0]) : nullptr;
  if (!quantized) return nullptr;
  const ops::QuantizedType type = ops::QuantizedType::from_type(quantized->type);
  if (const auto* quantize = node.op.as<ops::Quantize>()) return quantize->to == type ? quantized : nullptr;
  if (node.op.as<ops::Concat>()) return sink_through_concat(r, node, type);
  if (node.op.as<ops::ArgMinMax>()) return r.emit_with_input(quantized)[0];
  if (!is_element_selection(node) && get_pad_value(node) != 0.0F) return nullptr;
  Values outputs = emit_on_quantized(r, node, quantized);
  for (Value*& output : outputs) output = emit_dequantize(r, output);
  return r.replace_outputs(outputs);
}

Value* hoist_quantize(Rewriter& r, const Node& node) {
  const auto* quantize = node.op.as<ops::Quantize>();
  if (!quantize || !is_monotonic_quantization(quantize->to) || !node.inputs[0]->get_single_user()) return nullptr;
  const Node* producer = node.inputs[0]->producer;
  if (!producer || producer->outputs.size() != 1 || !is_ranked(*producer)) return nullptr;
  if (producer->op.as<ops::Concat>()) {
    Values parts;
    for (Value* part : producer->inputs) parts.push_back(r.emit_with_input(part)[0]);
    return emit_quantized_concat(r, *producer, quantize->to, std::move(parts));
  }
  // Do not hoist above a Slice, Gather or Reduce, whose input may be far larger than its output. So is a MaxPool's, but
  // there the Quantize may fuse into a convolution.
  const bool shrinks_input =
      producer->op.as<ops::Slice>() || producer->op.as<ops::Gather>() || producer->op.as<ops::Reduce>();
  if (shrinks_input || (!is_element_selection(*producer) && !get_pad_value(*producer))) return nullptr;
  return emit_on_quantized(r, *producer, r.emit_with_input(producer->inputs[0])[0])[0];
}

Value* move_quantized_weights(Rewriter& r, const Node& node) {
  const Value* value = node.input(0);
  if (!value || !match_producer<ops::Dequantize>(value) || !get_producer_input(value)->constant) return nullptr;
  Value* quantized = get_producer_input(value);
  if (node.op.as<ops::Transpose>()) return emit_dequantize(r, r.emit_with_input(quantized)[0]);
  if (!is_reshape(&node) || !node.outputs[0]->type.is_static() || quantized->type.element_count() == 0) return nullptr;
  auto quantization = std::make_shared<Quantization>(*quantized->type.quantization);
  const Shape& shape = node.outputs[0]->type.shape;
  if (!quantization->per_tensor()) {
    const auto axis = map_axis_through_reshape(quantized->type.shape, quantization->axis, shape);
    if (!axis) return nullptr;
    quantization->axis = *axis;
  }
  return emit_dequantize(r,
                         r.constant(quantized->constant->reinterpret_as({quantized->type.dtype, shape, quantization})));
}

Value* duplicate_dequantize(Rewriter& r, const Node& node) {
  if (count_elementwise_operands(node) == 0 || r.is_rewritten()) return nullptr;
  Values inputs = node.inputs;
  for (Value*& input : inputs) {
    if (match_producer<ops::Dequantize>(input)) input = emit_dequantize(r, get_producer_input(input));
  }
  if (inputs == node.inputs) return nullptr;
  Value* result = r.emit(node.op, std::move(inputs));
  r.mark_rewritten(result);
  return result;
}

}  // namespace intarsia::passes
