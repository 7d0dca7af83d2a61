#pragma once

#include "import/onnx/node_context.h"
#include "ops/nn/conv.h"
#include "ops/nn/pool.h"

/// Helpers shared by the convolution and pooling converters. ONNX is channels-first; the IR's ops are channels-last.
namespace intarsia::onnx {

/// Reads the attributes strides, dilations, pads and auto_pad.
ops::Window parse_window(const NodeContext& node);
/// Reads the window attributes and `group`. Checks kernel_shape against `filter`.
ops::Conv parse_conv(const NodeContext& node, const Value* filter);
ops::Pool parse_pool(const NodeContext& node, ops::PoolKind kind);

/// Emits `op` with input 0 transposed to channels last, and returns its output transposed back.
Value* emit_channels_last(NodeContext& node, Op op, Values inputs, int64_t rank);

/// Reduces all spatial axes of `x` to size 1.
Value* emit_global_pool(NodeContext& node, ReduceKind kind, Value* x);

}  // namespace intarsia::onnx
