#pragma once

#include <ranges>
#include <string>
#include <string_view>

namespace intarsia::cli {

/// Escapes control characters, so that a name from a file cannot inject terminal sequences or line breaks.
std::string escape_control_characters(std::string_view text);

/// Removes leading and trailing spaces, tabs and no-break spaces.
std::string trim_whitespace(std::string_view text);

/// Compares ASCII letters case-insensitively.
bool equals_ignoring_case(std::string_view a, std::string_view b);

/// Converts CRLF and CR line endings to LF.
std::string normalize_line_endings(std::string_view text);

/// Formats each item with `format`, and joins the results with `separator`.
template <typename Items, typename Format>
std::string join(Items&& items, const Format& format, std::string_view separator = ", ") {
  return std::forward<Items>(items) | std::views::transform(format) | std::views::join_with(separator) |
         std::ranges::to<std::string>();
}

}  // namespace intarsia::cli
