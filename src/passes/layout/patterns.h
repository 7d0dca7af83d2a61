#pragma once

#include "passes/rewriter.h"

/// Rewrites that move Transposes until they cancel.
namespace intarsia::passes {

// sink_transpose.cpp
/// Moves a Transpose from a node's inputs to its outputs, where it may cancel another Transpose.
Value* sink_transpose(Rewriter& r, const Node& node);

// sink_transpose_reshape.cpp
/// As `sink_transpose`, for a node that splits or merges axes.
Value* sink_transpose_through_reshape(Rewriter& r, const Node& node);

}  // namespace intarsia::passes
