#include "ops/support/release_unused_constants.h"

namespace intarsia::ops {

void release_unused_constants(Graph& graph) {
  for (Value& value : graph.values()) {
    if (!value.constant || !value.constant->is_borrowed() || value.is_used()) continue;
    value.constant.reset();
    value.name.clear();
  }
  for (const Node& node : graph.nodes()) {
    for (const auto& subgraph : node.op.subgraphs()) release_unused_constants(*subgraph);
  }
}

}  // namespace intarsia::ops
