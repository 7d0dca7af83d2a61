#pragma once

#include "ir/graph.h"

namespace intarsia {

/// A human-readable dump of the graph, one node per line, with subgraphs indented under their nodes.
std::string to_string(const Graph& graph);

}  // namespace intarsia
