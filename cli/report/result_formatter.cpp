#include "report/result_formatter.h"

#include "report/json.h"
#include "support/string_utils.h"

namespace intarsia::cli {

std::string ResultFormatter::format(std::string_view file, const std::vector<Output>& outputs) {
  constexpr size_t default_top_k = 5;
  const bool has_output_path = !command_.output_path.empty();
  const std::string prefix = file.empty() ? "" : escape_control_characters(file) + '\t';
  if (command_.top > 0 || !command_.labels_path.empty() ||
      (!has_output_path && !command_.json && ranker_.has_labels_for(outputs))) {
    const auto rankings = ranker_.rank(outputs, command_.top > 0 ? command_.top : default_top_k);
    const auto format_line = [&](const RankedClass& ranked) { return prefix + format_class(ranked) + '\n'; };
    const auto format_ranking = [&](const Ranking& ranking) { return join(ranking, format_line, ""); };
    return command_.json ? format_rankings_json(file, rankings) + '\n' : join(rankings, format_ranking, "\n");
  }
  if (command_.json) return format_outputs_json(file, outputs, !has_output_path) + '\n';
  return has_output_path
             ? ""
             : join(outputs, [&](const Output& output) { return prefix + format_output(output) + '\n'; }, "");
}

}  // namespace intarsia::cli
