#include <algorithm>

#include "passes/canonicalize/patterns.h"

namespace intarsia::passes {

void eliminate_dead_code(Graph& graph) {
  for (auto after = graph.nodes().end(); after != graph.nodes().begin();) {
    Node& node = *std::prev(after);
    if (std::ranges::any_of(node.outputs, &Value::is_used)) {
      --after;
    } else {
      graph.erase(node);
    }
  }
  for (Value& value : graph.values()) {
    if (!value.is_used()) value.constant.reset();
  }
}

}  // namespace intarsia::passes
