#include "runtime/compile/liveness.h"

namespace intarsia::runtime {

std::vector<size_t> compute_live_ends(const Graph& graph) {
  std::vector<size_t> live_ends(graph.value_count());
  size_t node_count = 0;
  for (const Node& node : graph.nodes()) {
    ++node_count;
    for (const Value* input : node.inputs) {
      if (input) live_ends[input->id] = node_count;
    }
  }
  for (const IoInfo& output : graph.outputs()) live_ends[output.value->id] = node_count + 1;
  for (const State& state : graph.states()) live_ends[state.next->id] = node_count + 1;
  return live_ends;
}

}  // namespace intarsia::runtime
