#pragma once

#include <string>
#include <string_view>

namespace intarsia::cli {

/// Escapes arbitrary bytes for the text of an HTML or SVG element or attribute. Invalid UTF-8 becomes U+FFFD.
std::string escape_markup(std::string_view text);

}  // namespace intarsia::cli
