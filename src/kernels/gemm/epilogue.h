#pragma once

#include "kernels/gemm/gemm.h"
#include "kernels/simd/intrinsics.h"

namespace intarsia::kernels::INTARSIA_ISA {

/// Adds the residual to the first `UsedVectors` vectors of each row of a tile, then clamps and stores them.
template <int UsedVectors, int Rows, int Vectors>
HWY_INLINE void store_tile(const GemmParams& gemm, int64_t first_row, Floats (&acc)[Rows][Vectors]) {
  constexpr int full_vectors = UsedVectors - 1;
  const LaneMask tail_mask(gemm.n - full_vectors * lanes);
  if (gemm.residual) {
    const float* src = gemm.residual + first_row * gemm.residual_stride;
    INTARSIA_UNROLL
    for (int m = 0; m < Rows; ++m, src = hide_from_optimizer(src + gemm.residual_stride)) {
      INTARSIA_UNROLL
      for (int v = 0; v < full_vectors; ++v) acc[m][v] += load(src + v * lanes);
      acc[m][full_vectors] += tail_mask.load(src + full_vectors * lanes);
    }
  }
  const Floats low = splat(gemm.clamp.low);
  const Floats high = splat(gemm.clamp.high);
  const int64_t stride = gemm.c_stride;
  float* dst = gemm.c + first_row * stride;
  INTARSIA_UNROLL
  for (int m = 0; m < Rows; ++m, dst = hide_from_optimizer(dst + stride)) {
    INTARSIA_UNROLL
    for (int v = 0; v < full_vectors; ++v) store(clamp(acc[m][v], low, high), dst + v * lanes);
    tail_mask.store(clamp(acc[m][full_vectors], low, high), dst + full_vectors * lanes);
  }
}

}  // namespace intarsia::kernels::INTARSIA_ISA
