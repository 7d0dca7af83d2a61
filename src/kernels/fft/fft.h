#pragma once

#include <cstdint>

namespace intarsia::kernels {

/// One signal per lane, as [sample][real, imaginary][lane]. `length` must have no prime factor above 5.
struct FftParams {
  int64_t length = 0;
  /// [k][cosine, sine] of the angle 2 pi k / length, negated for the forward transform.
  const float* twiddles = nullptr;
  bool inverse = false;       ///< The inverse transform also divides by `length`.
  bool is_hermitian = false;  ///< Whether to fill the upper half with the conjugates of the lower half.
  /// Optional twiddle factors for 2 * `length`, which select a real-input FFT: each sample packs two adjacent real
  /// values, and the result is their first `length` + 1 frequency bins.
  const float* real_twiddles = nullptr;
  float* data = nullptr;     ///< Capacity of `length` + 1 samples.
  float* scratch = nullptr;  ///< The same size as `data`.
};

struct FftKernels {
  /// Returns `data` or `scratch`, whichever holds the result.
  const float* (*transform)(const FftParams& params);
};

}  // namespace intarsia::kernels
