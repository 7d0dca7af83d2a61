#pragma once

#include "ir/graph.h"

namespace intarsia::runtime {

/// Adds the tensors called `names` as graph outputs. Throws if a name is not in `graph`.
void add_named_outputs(Graph& graph, std::span<const std::string> names);

/// Gives every tensor, including those in subgraphs, a unique name. Graph inputs and outputs use their declared names.
void make_names_unique(Graph& graph);

/// Adds every node output as a graph output, under its unique name.
void add_all_node_outputs(Graph& graph);

}  // namespace intarsia::runtime
