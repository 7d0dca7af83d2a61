#pragma once

#include "intarsia/graph_builder.h"
#include "ir/graph.h"

namespace intarsia {

/// Moves the graph out of `builder`. Throws, leaving `builder` unchanged, if the graph has no outputs.
Graph take_graph(GraphBuilder&& builder);

}  // namespace intarsia
