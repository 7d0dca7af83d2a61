#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "intarsia/export.h"

namespace intarsia {

/// The names that LoadOptions::disabled_passes accepts, in pipeline order.
INTARSIA_API std::vector<std::string_view> get_pass_names();

/// One execution of an optimization pass on one graph.
struct PassRecord {
  /// Valid while the library is loaded.
  std::string_view name;
  /// 0 for the main graph, 1 for a subgraph of one of its If or Loop nodes, and so on.
  size_t subgraph_depth = 0;
  /// Neither count includes the nodes of nested subgraphs.
  size_t node_count_before = 0;
  size_t node_count_after = 0;
  /// Includes the passes that ran meanwhile on nested subgraphs, whose records precede this one.
  std::chrono::nanoseconds duration{};
};

/// "pass canonicalize: 120 -> 85 nodes, 0.412 ms", indented by two spaces per level of `subgraph_depth`.
INTARSIA_API std::string to_string(const PassRecord& record);

using PassLogger = std::function<void(const PassRecord& record)>;

}  // namespace intarsia
