#pragma once

#include <span>
#include <string>

namespace intarsia::runtime {

/// Formats `names` as `"a", "b"` for error messages. Truncates a long list.
std::string format_quoted_list(std::span<const std::string> names);

}  // namespace intarsia::runtime
