#pragma once

#include <cstddef>
#include <cstdint>

#include "intarsia/types.h"

/// Pooling and interpolation kernels for NHWC tensors.
namespace intarsia::kernels {

/// Uniformly strided output pixels whose windows have the same in-bounds taps. The tap count may be zero.
struct PoolParams {
  const std::byte* const* rows = nullptr;
  int64_t row_count = 0;
  int64_t first_tap_offset = 0;  ///< From the start of a row to the first tap of the first output.
  int64_t taps = 0;              ///< Per row.
  int64_t tap_stride = 0;
  int64_t input_stride = 0;  ///< Between the windows of consecutive outputs.
  int64_t pixels = 0;
  int64_t channels = 0;
  std::byte* output = nullptr;
  int64_t output_stride = 0;
  float scale = 1;  ///< Reciprocal of the average's divisor.
};

using PoolFunction = void (*)(const PoolParams& params);

/// Each output pixel is the weighted sum of `taps` runs of `channels` floats.
struct InterpolateParams {
  const float* input = nullptr;
  const int64_t* offsets_bytes = nullptr;  ///< [pixel][tap]
  const float* weights = nullptr;
  int64_t taps = 0;
  int64_t pixels = 0;
  int64_t channels = 0;
  float* output = nullptr;
  int64_t output_stride = 0;
};

/// Interpolation of a contiguous row in which each tap of each output vector reads from a single input vector, and is
/// therefore one shuffle. The tables are indexed by [output vector][tap].
struct ShuffleInterpolateParams {
  const float* input = nullptr;
  int64_t window = 0;  ///< Floats loaded from each start: min(lanes, row length).
  const int64_t* starts = nullptr;
  const int32_t* lane_indices = nullptr;  ///< Per lane, relative to the start.
  const float* weights = nullptr;         ///< Per lane. Null copies a single tap bit-exactly.
  int64_t taps = 0;
  int64_t count = 0;
  float* output = nullptr;
};

struct ResizeKernels {
  /// NaN inputs are ignored. Returns null for an unsupported `dtype`.
  PoolFunction (*select_max_pool)(DataType dtype);
  PoolFunction average_pool;
  void (*interpolate)(const InterpolateParams& params);
  void (*interpolate_shuffled)(const ShuffleInterpolateParams& params);
};

}  // namespace intarsia::kernels
