#pragma once

#include "ir/graph.h"

namespace intarsia::runtime {

/// Returns, by value id, one past the index of the last node that reads the value. That is 0 for an unused value, and
/// exceeds the node count for a graph output or a next state.
std::vector<size_t> compute_live_ends(const Graph& graph);

}  // namespace intarsia::runtime
