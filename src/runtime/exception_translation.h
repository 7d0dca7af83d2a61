#pragma once

#include <new>
#include <stdexcept>

#include "intarsia/error.h"

namespace intarsia::runtime {

/// Calls `function` at the API boundary, and converts std::bad_alloc and std::length_error to Error.
template <typename Function>
decltype(auto) translate_exceptions(const Function& function) {
  try {
    return function();
  } catch (const std::bad_alloc&) {
    throw Error(ErrorCode::resource_exhausted, "out of memory");
  } catch (const std::length_error&) {
    throw Error(ErrorCode::resource_exhausted, "the requested size is too large to allocate");
  }
}

}  // namespace intarsia::runtime
