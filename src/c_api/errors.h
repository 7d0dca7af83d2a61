#pragma once

#include "intarsia/c_api.h"

namespace intarsia::c_api {

/// Converts the exception that is being handled to a C error. Returns an error even when out of memory.
const IntarsiaError* convert_current_exception() noexcept;

/// Calls `function` at the C API boundary, and converts any exception to the returned error.
template <typename Function>
const IntarsiaError* translate_exceptions(const Function& function) noexcept {
  try {
    function();
    return nullptr;
  } catch (...) {
    return convert_current_exception();
  }
}

}  // namespace intarsia::c_api
