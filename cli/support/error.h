#pragma once

#include <format>
#include <string_view>

#include "intarsia/error.h"

namespace intarsia::cli {

template <typename... Args>
[[noreturn]] void fail(std::format_string<Args...> format, Args&&... args) {
  throw Error(ErrorCode::invalid_argument, std::format(format, std::forward<Args>(args)...));
}

/// Calls `action`, and prefixes the message of any Error with "`context`: ".
template <typename Action>
auto with_error_context(std::string_view context, const Action& action) {
  try {
    return action();
  } catch (const Error& error) {
    throw Error(error.code(), std::format("{}: {}", context, error.what()));
  }
}

}  // namespace intarsia::cli
