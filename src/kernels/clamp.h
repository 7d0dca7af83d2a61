#pragma once

namespace intarsia::kernels {

/// Output range, applied while the accumulators are still in registers. Unbounded by default.
struct ClampRange {
  float low = -__builtin_inff();
  float high = __builtin_inff();
};

}  // namespace intarsia::kernels
