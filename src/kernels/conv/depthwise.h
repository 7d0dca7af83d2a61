#pragma once

#include <cstdint>

#include "kernels/clamp.h"

namespace intarsia::kernels {

/// Geometry of a depthwise convolution along one row.
struct DepthwiseShape {
  int64_t channels = 0;
  int64_t input_width = 0;
  int64_t output_width = 0;
  int64_t input_pixel_stride = 0;
  int64_t output_pixel_stride = 0;
  int64_t kernel_height = 0;
  int64_t kernel_width = 0;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t pad = 0;  ///< Left padding.
};

/// One output row of a depthwise convolution, or two rows at vertical stride 1.
struct DepthwiseParams {
  DepthwiseShape shape;
  const float* const* inputs = nullptr;  ///< The input rows of the windows; null for padding.
  const float* weights = nullptr;        ///< [channel vector][kernel row][kernel column][lane]
  const float* bias = nullptr;           ///< Padded to a multiple of the vector length.
  const float* residuals[2] = {};        ///< Optional. Shaped like `outputs`, and may alias them.
  int64_t residual_pixel_stride = 0;
  float* outputs[2] = {};  ///< `outputs[1]` is null for a single row.
  ClampRange clamp;
};

struct DepthwiseKernel {
  void (*convolve)(const DepthwiseParams& rows);
  int max_rows;
};

struct DepthwiseKernels {
  DepthwiseKernel (*select)(const DepthwiseShape& shape);
};

}  // namespace intarsia::kernels
