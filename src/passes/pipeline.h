#pragma once

#include "base/limit_tracker.h"
#include "intarsia/passes.h"
#include "ir/graph.h"

namespace intarsia::passes {

/// Borrows the pass names and the logger, which must outlive `optimize_graph`.
struct PipelineOptions {
  std::span<const std::string> disabled_passes;
  const PassLogger* logger = nullptr;  ///< Called after each pass, if not null.
  size_t subgraph_depth = 0;
};

/// Throws ErrorCode::invalid_argument if `disabled_passes` has a name that is not in `get_pass_names()`.
void validate_disabled_passes(std::span<const std::string> disabled_passes);

/// Optimizes `graph` and its subgraphs. Inputs, outputs and states keep their names, order and element types.
/// Floating-point results may differ by rounding. Constant folding stays within the limits of `limit_tracker`.
void optimize_graph(Graph& graph, LimitTracker& limit_tracker, const PipelineOptions& options);

}  // namespace intarsia::passes
