#pragma once

#include "ir/graph.h"

namespace intarsia {

/// Checks a graph and its subgraphs: each value is defined before use, the use lists match the nodes' inputs, and each
/// node's output types match type inference. Throws ErrorCode::internal, naming the node.
void verify(const Graph& graph);

}  // namespace intarsia
