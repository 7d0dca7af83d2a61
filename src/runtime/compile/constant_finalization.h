#pragma once

#include "runtime/compile/partitioned_graph.h"

namespace intarsia::runtime {

/// Releases or copies each constant of `graph`, so that none references the model file. A large constant is released if
/// all its consumers in `partitioned` have packed it. Copies are stored in `weight_cache` if that is not null.
void finalize_constants(Graph& graph, const PartitionedGraph& partitioned, PackedWeightCache* weight_cache);

}  // namespace intarsia::runtime
