#pragma once

#include "passes/rewriter.h"

/// Rewrites that merge several nodes into one operator.
namespace intarsia::passes {

// fuse_activation.cpp
/// Fuses decomposed GELU, SiLU, Mish, HardSigmoid and HardSwish, with their factors in any order.
Value* fuse_activation(Rewriter& r, const Node& node);

// fuse_normalization.cpp
Value* fuse_layer_norm(Rewriter& r, const Node& node);
/// Fuses a constant Mul or Add after a LayerNorm as its scale or bias.
Value* fuse_norm_affine(Rewriter& r, const Node& node);
Value* fuse_softmax(Rewriter& r, const Node& node);

// fuse_attention.cpp
Value* fuse_attention(Rewriter& r, const Node& node);

// fold_scale_bias.cpp
/// Folds a per-channel constant added to a Conv or MatMul output into its bias.
Value* fold_bias(Rewriter& r, const Node& node);
/// Folds a per-channel constant that multiplies a Conv or MatMul output into its weights and bias.
Value* fold_scale(Rewriter& r, const Node& node);

// fold_pad.cpp
/// Folds a Pad into the padding of the Conv or Pool that consumes it, if the result is unchanged.
Value* fold_pad(Rewriter& r, const Node& node);

// fuse_epilogue.cpp
/// Fuses a residual Add or an activation into the preceding Conv or MatMul.
Value* fuse_epilogue(Rewriter& r, const Node& node);

// fuse_sum_of_squares.cpp
/// Fuses ReduceSum(x * x) into ReduceSumSquare, so that the squares are not materialized.
Value* fuse_sum_of_squares(Rewriter& r, const Node& node);

}  // namespace intarsia::passes
