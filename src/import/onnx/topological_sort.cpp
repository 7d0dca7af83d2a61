#include "import/onnx/topological_sort.h"

#include <memory_resource>
#include <unordered_map>

#include "base/error.h"

namespace intarsia::onnx {

std::vector<const NodeProto*> sort_topologically(const std::vector<NodeProto>& nodes) {
  std::pmr::monotonic_buffer_resource memory;
  std::pmr::unordered_map<std::string_view, size_t> producers(nodes.size(), &memory);
  for (size_t index = 0; index < nodes.size(); ++index) {
    for (const std::string_view output : nodes[index].outputs) {
      INTARSIA_REQUIRE(output.empty() || producers.emplace(output, index).second,
                       "tensor \"{}\" is produced by more than one node", output);
    }
  }

  // Depth-first search with an explicit stack, because a dependency chain can be as long as the graph.
  enum class VisitState : uint8_t { unvisited, in_progress, done };
  std::vector<VisitState> states(nodes.size());
  std::vector<size_t> stack;
  for (size_t index = nodes.size(); index-- > 0;) stack.push_back(index);
  std::vector<const NodeProto*> order;
  while (!stack.empty()) {
    const size_t index = stack.back();
    if (states[index] != VisitState::unvisited) {
      if (states[index] == VisitState::in_progress) order.push_back(&nodes[index]);
      states[index] = VisitState::done;
      stack.pop_back();
      continue;
    }
    states[index] = VisitState::in_progress;
    for (const std::string_view name : nodes[index].dependencies()) {
      const auto producer = producers.find(name);
      if (producer == producers.end()) continue;
      INTARSIA_REQUIRE(states[producer->second] != VisitState::in_progress, "the graph has a cycle through \"{}\"",
                       name);
      if (states[producer->second] == VisitState::unvisited) stack.push_back(producer->second);
    }
  }
  return order;
}

}  // namespace intarsia::onnx
