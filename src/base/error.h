#pragma once

#include <format>

#include "intarsia/error.h"

namespace intarsia {

[[noreturn]] void throw_formatted(ErrorCode code, std::string_view format, std::format_args args);

/// Throws an Error with a formatted message.
template <typename... Args>
[[noreturn]] void fail(ErrorCode code, std::format_string<const Args&...> format, const Args&... args) {
  throw_formatted(code, format.get(), std::make_format_args(args...));
}

/// Rethrows `error` with "context: " prepended to its message.
[[noreturn]] void rethrow_with_context(std::string_view context, const Error& error);

}  // namespace intarsia

/// Throws ErrorCode::invalid_argument unless `condition` holds. The message is built only on failure.
#define INTARSIA_REQUIRE(condition, ...)                                      \
  do {                                                                        \
    if (!(condition)) [[unlikely]]                                            \
      ::intarsia::fail(::intarsia::ErrorCode::invalid_argument, __VA_ARGS__); \
  } while (false)
