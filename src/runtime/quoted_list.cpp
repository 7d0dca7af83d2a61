#include "runtime/quoted_list.h"

#include <format>

#include "base/string_join.h"

namespace intarsia::runtime {

std::string format_quoted_list(std::span<const std::string> names) {
  constexpr size_t max_names = 32;
  if (names.empty()) return "none";
  std::string list = std::format("\"{}\"", join_strings(names | std::views::take(max_names), "\", \""));
  if (names.size() > max_names) list += std::format(" and {} more", names.size() - max_names);
  return list;
}

}  // namespace intarsia::runtime
