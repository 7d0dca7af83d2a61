#pragma once

#include "base/error.h"

/// Optional components. Their headers are always available, so refer to their symbols only inside `if constexpr`.
namespace intarsia::build_config {

inline constexpr bool onnx = INTARSIA_BUILD_ONNX;
inline constexpr bool tflite = INTARSIA_BUILD_TFLITE;
inline constexpr bool cpu = INTARSIA_BUILD_CPU;

[[noreturn]] inline void fail_component_disabled(std::string_view component, std::string_view feature) {
  fail(ErrorCode::unsupported,
       "{} requires a component that is disabled in this build of Intarsia; rebuild with -DINTARSIA_BUILD_{}=ON",
       feature, component);
}

}  // namespace intarsia::build_config
