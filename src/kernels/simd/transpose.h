#pragma once

#include "kernels/simd/simd.h"

namespace intarsia::kernels::INTARSIA_ISA {

/// Transposes a `lanes` x `lanes` tile in registers. Each round separates even and odd lanes, which rotates the bits of
/// an element's (row, lane) index by one; log2(lanes) rounds swap row and lane.
HWY_INLINE void transpose_square(Floats (&rows)[lanes]) {
  INTARSIA_UNROLL
  for (int round = 1; round < lanes; round *= 2) {
    Floats next[lanes];
    INTARSIA_UNROLL
    for (int i = 0; i < lanes / 2; ++i) {
      next[i] = hn::ConcatEven(f32, rows[2 * i + 1], rows[2 * i]);
      next[i + lanes / 2] = hn::ConcatOdd(f32, rows[2 * i + 1], rows[2 * i]);
    }
    INTARSIA_UNROLL
    for (int i = 0; i < lanes; ++i) rows[i] = next[i];
  }
}

}  // namespace intarsia::kernels::INTARSIA_ISA
