#pragma once

#include "runtime/compile/partitioned_graph.h"

namespace intarsia::runtime {

/// Assigns each node, including those in subgraphs, to the first backend in `preferences` that supports it. Afterwards
/// `graph` borrows no constant from the model file, and has released each large constant that all its consumers packed.
/// Throws one error that lists all unsupported nodes.
std::shared_ptr<const PartitionedGraph> partition_graph(Graph& graph, const Environment& environment,
                                                        std::span<const BackendId> preferences,
                                                        const PrepareOptions& options);

}  // namespace intarsia::runtime
