#pragma once

#include <ranges>
#include <string>
#include <string_view>
#include <utility>

namespace intarsia {

/// Concatenates `strings`, with `separator` between adjacent elements.
template <std::ranges::input_range Strings>
std::string join_strings(Strings&& strings, std::string_view separator) {
  return std::forward<Strings>(strings) | std::views::join_with(separator) | std::ranges::to<std::string>();
}

}  // namespace intarsia
