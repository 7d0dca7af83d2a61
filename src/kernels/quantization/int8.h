#pragma once

#include "intarsia/types.h"
#include "kernels/gemm/gemm.h"
#include "kernels/resize/resize.h"

/// Exact quantized GEMM and convolution kernels. Operands are first converted for one of two paths, so that each 32-bit
/// lane holds the terms of one dot-product instruction:
///
/// - int16 path: two int16 values per operand. Available on every instruction set, and never saturates.
/// - dot-product path: four input bytes times four int8 weights. Requires VNNI or the Arm dot-product extension.
///
/// Accumulators wrap at 32 bits.
namespace intarsia::kernels {

/// The minimum input value on the dot-product path. Inputs are uint8 with VNNI, and int8 on Arm.
#if defined(__aarch64__)
inline constexpr int32_t min_input_byte = -128;
#else
inline constexpr int32_t min_input_byte = 0;
#endif

/// Bytes per 32-bit lane. K is padded to a multiple of this.
inline constexpr int64_t lane_bytes = 4;
/// Number of elements that must be readable past the end of a per-column array.
inline constexpr int64_t column_padding = 64;

/// Converts raw quantized bits to (bits ^ sign_xor) - offset.
struct OperandConversion {
  int32_t source_size = 1;  ///< Source element size: 1 or 2 bytes.
  int32_t size = 1;         ///< Destination element size, >= `source_size`. If 1, `offset` is unused.
  int32_t sign_xor = 0;
  int32_t offset = 0;
};

/// `count` runs of `length` elements each.
struct StridedRuns {
  int64_t count = 1;
  int64_t length = 0;
  int64_t src_stride_bytes = 0;
  int64_t dst_stride_bytes = 0;
};

/// Converts accumulators to the output type: clamp(round(float(acc) * multiplier) + zero_point, low, high) for 8-bit
/// and 16-bit outputs, float(acc) * multiplier for float32, and acc unchanged for int32.
struct Requantizer {
  const float* multipliers = nullptr;  ///< One per column.
  DataType output = DataType::int32;
  int32_t zero_point = 0;
  int32_t low = 0;
  int32_t high = 0;

  /// For 8-bit outputs: 32-bit patterns to broadcast. int8 is computed as uint8 offset by 128, then XORed with 0x80.
  uint32_t sign_xors = output == DataType::int8 ? 0x80808080 : 0;
  uint32_t zero_points = (zero_point + (sign_xors & 0x80)) * 0x00010001;
  uint32_t lows = (low + (sign_xors & 0x80)) * 0x01010101;
  uint32_t highs = (high + (sign_xors & 0x80)) * 0x01010101;
};

/// A kernel's destination. GEMM and depthwise kernels write only int32, or 8-bit outputs whose scaled accumulators are
/// below 2^31.
struct QuantizedOutput {
  std::byte* data = nullptr;
  int64_t stride_bytes = 0;  ///< Between rows or pixels.
  Requantizer requantizer;
};

/// C = A * B + bias + row_offsets, for one packed panel of B. Strides and segments in `a_layout` are in bytes, and
/// segment lengths are multiples of `lane_bytes`.
struct Int8GemmParams {
  const std::byte* a = nullptr;
  LhsLayout a_layout;
  const std::byte* packed_b = nullptr;  ///< [k / lane_bytes][round_up(n, lanes)][lane_bytes]
  int64_t n = 0;
  const int32_t* bias = nullptr;
  const int32_t* row_offsets = nullptr;  ///< Optional, one per row.
  QuantizedOutput c;
  const void* prefetch_address = nullptr;
  int64_t prefetch_bytes = 0;
};

/// One or two output rows of a depthwise convolution. Input rows are interleaved into planes, so that each lane holds a
/// column of two int16 or four 8-bit values, and one dot-product instruction covers that many taps.
struct Int8DepthwiseParams {
  /// The input rows of all `planes` planes; null for padding.
  const std::byte* const* inputs = nullptr;
  int64_t planes = 0;
  OperandConversion conversion;
  int32_t padding = 0;  ///< The raw quantized padding value.
  int64_t channels = 0;
  int64_t input_width = 0;
  int64_t input_pixel_bytes = 0;  ///< Must be positive.
  int64_t output_width = 0;
  int64_t stride = 1;
  int64_t pad = 0;   ///< Left padding.
  int64_t span = 1;  ///< Dilated kernel width.

  int64_t chunk_pixels = 0;  ///< Output pixels per pass: a multiple of `depthwise_tile_pixels`.
  /// Per plane, `(chunk_pixels - 1) * stride + span` pixels of four vectors each.
  int32_t* scratch = nullptr;
  const int64_t* taps = nullptr;  ///< Each tap's offset in `scratch`, in pixels.
  int64_t tap_count = 0;
  const int32_t* weights = nullptr;  ///< Aligned. [block of four channel vectors][output row][tap][channel]
  int64_t weights_stride = 0;        ///< Between channel blocks.
  const int32_t* bias = nullptr;     ///< Aligned.
  int64_t output_rows = 1;
  std::byte* outputs[2] = {};
  int64_t output_pixel_bytes = 0;
  Requantizer requantizer;
};

inline constexpr int64_t depthwise_tile_pixels = 8;

/// The kernels of one path: int16 or dot-product.
struct Int8PathKernels {
  void (*multiply)(const Int8GemmParams& gemm);
  void (*depthwise)(const Int8DepthwiseParams& params);
  /// Optional register-only variant of `depthwise` that needs no scratch. Requires one row of 8-bit outputs, kernel
  /// width 3, kernel height <= 3, and either stride 1, or stride 2 without dilation. Each kernel column's weights may
  /// be split into two int8 parts.
  void (*depthwise_3x3)(const Int8DepthwiseParams& params);
};

/// Quantization parameters of an average pool. Window sums must be below 2^24, so that they are exact as floats.
struct QuantizedAveragePoolParams {
  DataType input = DataType::int8;
  int32_t zero_point = 0;
  float divisor = 1;
  Requantizer requantizer;  ///< With one multiplier.
};

struct Int8Kernels {
  Int8PathKernels int16_path;
  Int8PathKernels dot_product_path;  ///< Null members if the ISA has no int8 dot product.
  void (*convert_operand)(const std::byte* src, std::byte* dst, const StridedRuns& runs,
                          const OperandConversion& conversion);
  /// Computes row_sums[i] = factor * sum(byte ^ sign_xor) over the segments of row i. Segments may have any length.
  void (*sum_rows)(const std::byte* a, const LhsLayout& a_layout, int32_t sign_xor, int32_t factor, int32_t* row_sums);
  /// Requantizes a matrix of int32 accumulators, or of floats if `is_float`. Rows must be readable in full vectors.
  void (*requantize)(const void* acc, bool is_float, int64_t row_count, int64_t column_count, int64_t stride,
                     const QuantizedOutput& output);
  void (*average_pool)(const PoolParams& pool, const QuantizedAveragePoolParams& average);
};

}  // namespace intarsia::kernels
