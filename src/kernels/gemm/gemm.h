#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/clamp.h"

namespace intarsia::kernels {

/// A contiguous, non-empty range of a row of A, as offsets from the start of the row. A row has at least one segment;
/// in a convolution it has one per contiguous run of taps.
struct Segment {
  int64_t begin;
  int64_t end;
};

/// Addressing of the `count` rows of A, which is read in place. Row i starts at i / inner_count * outer_stride + i %
/// inner_count * stride; in a convolution, `inner_count` is the output width.
struct LhsLayout {
  int64_t count = 0;
  int64_t stride = 0;
  int64_t inner_count = INT64_MAX;
  int64_t outer_stride = 0;
  const Segment* segments = nullptr;
  int64_t segment_count = 0;
};

/// A panel too narrow to fill its vectors may interleave K: each column occupies `kr` adjacent lanes (2, 4 or `lanes`)
/// for consecutive values of k, which the epilogue sums. Returns whether a microkernel exists for this `kr` and a panel
/// of `vectors` vectors.
[[gnu::always_inline]] constexpr bool has_interleaved_tile(int64_t kr, int64_t vectors, int lanes) {
  return kr == 1 || vectors == 1 || (vectors == 3 && kr < lanes);
}

/// C[m, n] = clamp(A[m, k] * B[k, n] + bias[n] + residual[m, n]), for one packed panel of B.
struct GemmParams {
  const float* a = nullptr;
  LhsLayout a_layout;
  const float* packed_b = nullptr;  ///< [k][round_up(n, lanes)], with k in segment order.
  int64_t n = 0;                    ///< At most `nr`.
  /// If kr > 1, `packed_b` is [k / kr][n][kr], `bias` is [n][kr], and segment lengths are multiples of kr.
  int64_t kr = 1;
  float* c = nullptr;
  int64_t c_stride = 0;
  const float* bias = nullptr;      ///< Optional. Padded to a multiple of the vector length.
  const float* residual = nullptr;  ///< Optional. Shaped like `c`, and may alias it.
  int64_t residual_stride = 0;
  ClampRange clamp;
  const void* prefetch_address = nullptr;  ///< The next call's weights, or null.
  int64_t prefetch_bytes = 0;
};

struct GemmKernels {
  int nr;
  int mr;  ///< Rows per tile, for a panel of `nr` columns.
  void (*multiply)(const GemmParams& gemm);
  /// Packs one panel of the strided, possibly unaligned matrix `b` into the layout of `GemmParams::packed_b`.
  void (*pack)(const std::byte* b, int64_t k, int64_t k_stride, int64_t n, int64_t n_stride, float* panel);
};

}  // namespace intarsia::kernels
