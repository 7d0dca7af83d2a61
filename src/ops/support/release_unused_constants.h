#pragma once

#include "ir/graph.h"

namespace intarsia::ops {

/// Releases constants that borrow from the model file and were read only by OpBuilder's folding. Recurses into
/// subgraphs.
void release_unused_constants(Graph& graph);

}  // namespace intarsia::ops
