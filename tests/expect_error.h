#pragma once

#include <gtest/gtest.h>

#include "intarsia/error.h"

namespace intarsia {

template <typename Action>
testing::AssertionResult fails_with(ErrorCode code, std::string_view text, const Action& action) {
  try {
    action();
  } catch (const Error& error) {
    if (error.code() == code && std::string_view(error.what()).find(text) != std::string_view::npos) {
      return testing::AssertionSuccess();
    }
    return testing::AssertionFailure() << "threw an Error with code " << static_cast<int>(error.code()) << ": "
                                       << error.what();
  }
  return testing::AssertionFailure() << "expected an Error, but nothing was thrown";
}

}  // namespace intarsia

/// Expects the statement to throw an Error with this code and with `text` in its message.
#define EXPECT_ERROR(code, text, ...) \
  EXPECT_TRUE(::intarsia::fails_with(::intarsia::ErrorCode::code, text, [&] { __VA_ARGS__; }))
