#pragma once

#include <optional>

#include "intarsia/description.h"

namespace intarsia::cli {

/// The results of `inspect`.
struct Inspection {
  std::vector<TensorInfo> inputs;
  std::vector<TensorInfo> outputs;
  ModelDescription model;
  std::optional<ProgramDescription> program;  ///< Set only if every input shape is known.
};

/// Returns the graph in Graphviz DOT format, with one color per backend.
std::string format_inspection_dot(const Inspection& inspection);

/// Returns a self-contained HTML page with each arena's layout over time and the steps. Throws if `program` is unset.
std::string format_inspection_html(const Inspection& inspection, std::string_view title);

}  // namespace intarsia::cli
