#pragma once

#include "commands/commands.h"
#include "report/top_k.h"

namespace intarsia::cli {

/// Formats each run's results as text or JSON, according to the options in `command`.
class ResultFormatter {
 public:
  ResultFormatter(const RunCommand& command, const Model& model)
      : command_(command), ranker_(model, command.model.path, command.labels_path) {}

  /// `file` identifies the run in a batch, and is empty for a single run.
  std::string format(std::string_view file, const std::vector<Output>& outputs);

 private:
  const RunCommand& command_;
  Ranker ranker_;
};

}  // namespace intarsia::cli
