#pragma once

#include <string>
#include <string_view>

namespace intarsia::cli {

/// Removes the byte-order mark from `text`, and converts to UTF-8 if the mark indicates UTF-16.
std::string convert_to_utf8(std::string_view text);

}  // namespace intarsia::cli
