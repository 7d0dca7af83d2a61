#include "support/string_utils.h"

#include <algorithm>
#include <cctype>
#include <format>

namespace intarsia::cli {

std::string escape_control_characters(std::string_view text) {
  std::string escaped;
  for (const char character : text) {
    const auto code = static_cast<unsigned char>(character);
    escaped += code < 0x20 || code == 0x7f ? std::format("\\x{:02x}", code) : std::string(1, character);
  }
  return escaped;
}

std::string trim_whitespace(std::string_view text) {
  for (size_t previous_size = 0; previous_size != text.size();) {
    previous_size = text.size();
    for (const std::string_view space : {" ", "\t", "\u00a0"}) {
      if (text.starts_with(space)) text.remove_prefix(space.size());
      if (text.ends_with(space)) text.remove_suffix(space.size());
    }
  }
  return std::string(text);
}

bool equals_ignoring_case(std::string_view a, std::string_view b) {
  return std::ranges::equal(a, b, [](unsigned char x, unsigned char y) { return std::tolower(x) == std::tolower(y); });
}

std::string normalize_line_endings(std::string_view text) {
  auto normalized =
      text | std::views::split(std::string_view("\r\n")) | std::views::join_with('\n') | std::ranges::to<std::string>();
  std::ranges::replace(normalized, '\r', '\n');
  return normalized;
}

}  // namespace intarsia::cli
