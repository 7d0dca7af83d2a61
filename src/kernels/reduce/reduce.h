#pragma once

#include <cstddef>
#include <cstdint>

#include "intarsia/types.h"

/// Kernels that operate along one axis: reductions, softmax and layer normalization.
namespace intarsia::kernels {

/// `count` independent reductions over `length` elements each; both must be positive. Each produces one value, or
/// `length` values that may alias its input.
struct ReduceParams {
  const std::byte* x = nullptr;
  std::byte* y = nullptr;
  int64_t count = 0;
  int64_t length = 0;
  int64_t x_stride = 0;
  int64_t y_stride = 0;
  int32_t zero_point = 0;  ///< For `select_quantized_sum`.
};

struct ReduceFunctions {
  /// The reduction axis is contiguous, and the strides are between reductions.
  void (*reduce_contiguous)(const ReduceParams& params);
  /// Adjacent reductions are contiguous, and the strides are along the reduction axis.
  void (*reduce_strided)(const ReduceParams& params);
};

struct LayerNormParams {
  const float* scale = nullptr;  ///< Optional, `length` elements.
  const float* bias = nullptr;
  float epsilon = 0;
  bool subtract_mean = true;
};

struct ReduceKernels {
  static constexpr int64_t max_argminmax_length = 1 << 23;

  ReduceFunctions sum, mean, min, max, product, l1, l2, sum_square;
  ReduceFunctions softmax, log_softmax;
  /// Kernels that return the int64 index of the first maximum or minimum. NaN compares as the maximum, and `length`
  /// must not exceed `max_argminmax_length`. Null for an unsupported `dtype`.
  const ReduceFunctions* (*select_argminmax)(DataType dtype, bool is_max);
  /// Kernels that return the exact sum or mean of (x - zero_point), rounded once to float. The sum of the raw values
  /// must fit in 32 bits. Null for an unsupported `dtype`.
  const ReduceFunctions* (*select_quantized_sum)(DataType dtype, bool is_mean);
  void (*normalize_rows)(const ReduceParams& params, const LayerNormParams& layer_norm);
};

}  // namespace intarsia::kernels
