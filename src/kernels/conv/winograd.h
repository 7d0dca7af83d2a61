#pragma once

#include <cstdint>

#include "kernels/clamp.h"

/// Winograd transforms for 3x3 kernels at stride 1. A tile of `size` x `size` outputs reads (`size` + 2)^2 inputs and
/// needs one multiply per transformed point, instead of nine per output.
namespace intarsia::kernels {

inline constexpr int max_winograd_points = 6;

/// Strides of transformed tiles. Channels are padded to a multiple of the vector length.
struct PointStrides {
  int64_t point = 0;
  int64_t tile = 0;
  int64_t vector = 0;
};

/// Input transform of one row of tiles.
struct WinogradInputParams {
  const float* rows[max_winograd_points] = {};  ///< Null for padding.
  int64_t width = 0;
  int64_t pixel_stride = 0;
  int64_t pad = 0;  ///< Left padding.
  int64_t channels = 0;
  int64_t tile_count = 0;
  float* points = nullptr;
  PointStrides strides;
};

/// Output transform of one row of tiles, followed by clamp(output + bias + residual).
struct WinogradOutputParams {
  const float* points = nullptr;
  PointStrides strides;
  int64_t channels = 0;
  int64_t width = 0;
  float* rows[max_winograd_points - 2] = {};  ///< Null rows are skipped.
  int64_t pixel_stride = 0;
  const float* residual_rows[max_winograd_points - 2] = {};  ///< Null without a residual.
  int64_t residual_pixel_stride = 0;
  const float* bias = nullptr;  ///< Padded to a multiple of the vector length.
  ClampRange clamp;
};

struct WinogradTransforms {
  int size;
  /// Transforms nine consecutive arrays of `count` weights into one array per point. `count` must be a multiple of the
  /// vector length.
  void (*transform_filter)(const float* taps, int64_t count, float* points);
  void (*transform_input)(const WinogradInputParams& input);
  void (*transform_output)(const WinogradOutputParams& output);
};

/// The F(4x4, 3x3) multiply stage for one vector of output channels, with the filter transformed on the fly in
/// registers. It needs 40% more arithmetic but a quarter of the weight memory, which is faster on small feature maps
/// with many channels.
struct CompactWinogradParams {
  const float* points = nullptr;  ///< [channel vector][tile][point][lane]
  int64_t vector_stride = 0;
  int64_t tile_count = 0;
  int64_t channels = 0;
  const float* filter = nullptr;  ///< [channel][tap][lane]. The memory that follows is prefetched.
  float* products = nullptr;      ///< [tile][point][lane]
};

inline constexpr int winograd_1d_points = 8;

/// outputs[i] = clamp(residuals[i] + sum over j of matrix[i][j] * inputs[j]). Implements the filter, input and output
/// transforms of 1-D Winograd convolution.
struct RowTransformParams {
  const float* matrix = nullptr;
  int64_t pixel_count = 0;
  int64_t channels = 0;
  const float* inputs[winograd_1d_points] = {};
  int64_t input_stride = 0;
  float* outputs[winograd_1d_points] = {};  ///< Null rows are skipped.
  int64_t output_stride = 0;
  const float* residuals[winograd_1d_points] = {};  ///< Null without a residual.
  int64_t residual_stride = 0;
  ClampRange clamp;
};

struct WinogradKernels {
  void (*transform_rows)(const RowTransformParams& params);
  void (*multiply_compact)(const CompactWinogradParams& params);  ///< Null if the ISA has too few registers.
  WinogradTransforms f2x2;                                        ///< F(2x2, 3x3)
  WinogradTransforms f4x4;                                        ///< F(4x4, 3x3)
};

}  // namespace intarsia::kernels
