#pragma once

#include "passes/rewriter.h"

/// Rewrites that simplify the graph and give equivalent subgraphs one form.
namespace intarsia::passes {

// dce.cpp
/// Erases the nodes that no output depends on, and releases unused constants.
void eliminate_dead_code(Graph& graph);

// cse.cpp
/// Merges nodes that have equal operators and inputs.
void eliminate_common_subexpressions(Graph& graph);

// constant_folding.cpp
/// Folds a node whose inputs are all constant, unless the result size or compute cost is disproportionate to them.
Value* fold_constants(Rewriter& r, const Node& node);
/// As `fold_constants`, but keeps a Dequantize or Transpose of weights that a Conv or MatMul can consume directly.
Value* fold_constants_except_weights(Rewriter& r, const Node& node);

// fold_shape_ops.cpp
/// Replaces computed dimensions with constants if they are static, or with the equal dimensions of graph inputs.
Value* fold_shape_values(Rewriter& r, const Node& node);
/// Replaces a Reshape's computed target shape with a constant.
Value* fold_reshape_target(Rewriter& r, const Node& node);

// optimize_subgraphs.cpp
/// Replaces an If that has a constant condition with the selected branch.
Value* inline_constant_if(Rewriter& r, const Node& node);
/// Specializes the subgraphs of an If or a Loop for their constant arguments and argument types, and optimizes them.
Value* optimize_subgraphs(Rewriter& r, const Node& node);

// eliminate_identity.cpp
/// Removes a node whose output equals its input.
Value* eliminate_identity(Rewriter& r, const Node& node);
/// Removes an Expand before an elementwise operator that can broadcast the operand itself.
Value* eliminate_expand(Rewriter& r, const Node& node);

// merge_consecutive_ops.cpp
/// Merges two consecutive Transposes, reshapes, Concats, Casts, clips or SetQuantizations.
Value* merge_consecutive_ops(Rewriter& r, const Node& node);
/// Converts a Transpose that moves only axes of size 1 to a Reshape.
Value* convert_transpose_to_reshape(Rewriter& r, const Node& node);

// simplify_arithmetic.cpp
/// Strength-reduces Pow, Min, Max, PRelu and 1 / x when an operand is constant.
Value* simplify_arithmetic(Rewriter& r, const Node& node);

// simplify_indexing.cpp
/// Converts a Gather with constant, evenly spaced indices to a Slice.
Value* convert_gather_to_slice(Rewriter& r, const Node& node);
/// Converts a ScatterND whose constant indices cover one hyperrectangle to Slices and Concats.
Value* convert_scatter_to_concat(Rewriter& r, const Node& node);

// fold_slices.cpp
/// Folds a Slice of a Concat or Slice into Slices of their inputs, so that chained cache updates copy the cache once.
Value* fold_slice_of_concat(Rewriter& r, const Node& node);

// fold_into_embedding.cpp
/// Converts a MatMul of one-hot rows and a constant to a Gather.
Value* convert_one_hot_to_gather(Rewriter& r, const Node& node);
/// Folds an elementwise operator after a Gather into the Gather's small constant table.
Value* fold_into_embedding(Rewriter& r, const Node& node);

// canonicalize_matmul.cpp
/// Folds the Transpose of a constant right operand into MatMul's `transpose_b`, without copying the weights.
Value* fold_weight_transpose(Rewriter& r, const Node& node);
/// Removes the reshapes to and from 2-D around a MatMul with a weight matrix.
Value* unflatten_matmul(Rewriter& r, const Node& node);
/// Moves an elementwise operator above the reshape that separates it from a Conv or MatMul.
Value* hoist_above_reshape(Rewriter& r, const Node& node);

// fix_atan2.cpp
/// PyTorch exports atan2 as atan(y / x) plus quadrant selection, which is NaN at the origin, where torch.atan2 is 0.
/// Rounding determines whether an empty spectrum bin is exactly at the origin, so this pattern makes the result 0
/// there.
Value* fix_atan2_at_origin(Rewriter& r, const Node& node);

}  // namespace intarsia::passes
