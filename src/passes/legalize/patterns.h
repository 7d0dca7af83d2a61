#pragma once

#include "passes/rewriter.h"

/// Rewrites into the operators and types that have optimized kernels.
namespace intarsia::passes {

// promote_fp16.cpp
/// Promotes fp16 and bf16 computation to float32. Values are rounded only at explicit Casts and outputs.
void promote_fp16_to_fp32(Graph& graph);

// decompose_dynamic_weight_conv.cpp
/// Decomposes a Conv with a non-constant filter into im2col and MatMul, and a non-constant bias into an Add.
Value* decompose_dynamic_weight_conv(Rewriter& r, const Node& node);

// decompose_conv3d.cpp
/// Decomposes a 3-D Conv, ConvTranspose or Pool into 2-D operators.
Value* decompose_conv3d(Rewriter& r, const Node& node);

// promote_int8.cpp
/// Computes a linear or cubic Resize, ReduceMax or ReduceMin of 8-bit integers in float32, and rounds the result.
Value* promote_int8_to_float(Rewriter& r, const Node& node);

}  // namespace intarsia::passes
