#pragma once

#include <stdexcept>
#include <string>

#include "intarsia/export.h"

namespace intarsia {

enum class ErrorCode {
  invalid_argument = 1,  ///< An option, binding, shape or value from the caller is invalid.
  invalid_model,         ///< The model is corrupt or violates its format's specification.
  unsupported,           ///< Valid, but not supported by Intarsia.
  io,                    ///< A file could not be read or written.
  invalid_state,         ///< The object is busy, empty or already allocated.
  resource_exhausted,    ///< Out of memory, or a limit was exceeded.
  cancelled,
  backend,   ///< A backend, plug-in or memory strategy failed.
  internal,  ///< A bug in Intarsia.
};

/// The only exception type that Intarsia throws. Its message states the cause, its location and a remedy.
class INTARSIA_API Error : public std::runtime_error {
 public:
  Error(ErrorCode code, const std::string& message) : std::runtime_error(message), code_(code) {}
  ErrorCode code() const noexcept { return code_; }

 private:
  ErrorCode code_;
};

}  // namespace intarsia
