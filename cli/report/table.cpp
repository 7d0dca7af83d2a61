#include "report/table.h"

#include <algorithm>
#include <print>

#include "support/string_utils.h"

namespace intarsia::cli {

void print_table(std::string_view alignment, const Table& rows) {
  std::vector<size_t> widths(alignment.size());
  for (const auto& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], escape_control_characters(row[i]).size());
  }
  for (const auto& row : rows) {
    std::string line;
    for (size_t i = 0; i < row.size(); ++i) {
      const std::string cell = escape_control_characters(row[i]);
      const std::string padding(widths[i] - cell.size(), ' ');
      line.append("  ").append(alignment[i] == '<' ? cell + padding : padding + cell);
    }
    std::println("{}", line.substr(0, line.find_last_not_of(' ') + 1));
  }
}

}  // namespace intarsia::cli
