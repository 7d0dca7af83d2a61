#pragma once

#include "passes/rewriter.h"

/// Rewrites of Quantize and Dequantize (QDQ) nodes into integer operators.
namespace intarsia::passes {

// propagate_qdq.cpp
/// Moves a Dequantize below a node that only moves or selects elements, so that the node runs on quantized values.
Value* sink_dequantize(Rewriter& r, const Node& node);
/// Moves a Quantize above a node that only moves or selects elements.
Value* hoist_quantize(Rewriter& r, const Node& node);
/// Applies a Transpose or reshape of dequantized weights to the quantized weights, remapping the per-channel axis.
Value* move_quantized_weights(Rewriter& r, const Node& node);
/// Duplicates a Dequantize directly before each elementwise user, so that its float output is never materialized.
Value* duplicate_dequantize(Rewriter& r, const Node& node);

// fuse_qdq.cpp
/// Converts a Conv, ConvTranspose or MatMul of dequantized operands to an integer operator with float output.
Value* quantize_conv_or_matmul(Rewriter& r, const Node& node);
/// Fuses a Quantize, and any clip before it, into the preceding integer Conv or MatMul, average, sum or softmax.
Value* fuse_quantize(Rewriter& r, const Node& node);

// quantized_lut.cpp
/// Converts an elementwise subgraph between two quantized tensors to a Lookup.
Value* convert_to_lut(Rewriter& r, const Node& node);

}  // namespace intarsia::passes
