#pragma once

#include "kernels/simd/int8_intrinsics.h"

namespace intarsia::kernels::INTARSIA_ISA {

/// Requantizes accumulator tiles to 8 bits in registers. Each tile row has `Vectors` vectors.
template <int Vectors>
class RequantizingWriter {
 public:
  HWY_INLINE RequantizingWriter(const Requantizer& requantizer, int64_t first_column, int64_t column_count)
      : multipliers_(requantizer.multipliers + first_column),
        zero_point_(broadcast_lane(i16_tag, requantizer.zero_points)),
        low_(broadcast_lane(u8_tag, requantizer.lows)),
        high_(broadcast_lane(u8_tag, requantizer.highs)),
        sign_xor_(broadcast_lane(u8_tag, requantizer.sign_xors)),
        masked_store_(column_count) {}

  /// Writes the first `row_count` rows.
  template <int Rows>
  HWY_INLINE void write(const Int32s (&tile)[Rows][Vectors], int64_t row_count, std::byte* dst,
                        int64_t stride_bytes) const {
    Int32s acc[Rows][Vectors];
    INTARSIA_UNROLL
    for (int i = 0; i < Rows * Vectors; ++i) acc[i / Vectors][i % Vectors] = tile[i / Vectors][i % Vectors];
    // With 16 registers, force the spill here. Otherwise GCC keeps the accumulators in memory during the K loop.
    if constexpr (vector_registers == 16) asm("" : "+m"(acc));
    INTARSIA_UNROLL
    for (int first = 0; first < Rows; first += rows_per_pack) {
      Int32s rounded[4];
      INTARSIA_UNROLL
      for (int i = 0; i < 4; ++i) {
        const int row = first + i / part_vectors;
        const int v = i % part_vectors;
        rounded[i] = row < Rows && v < Vectors
                         ? round_to_int32(hn::ConvertTo(f32, acc[row][v]) * load(multipliers_ + v * lanes))
                         : rounded[0];
      }
      const Uint8s bytes = narrow_to_bytes(rounded[0], rounded[1], rounded[2], rounded[3], zero_point_);
      const Uint8s quantized = hn::Min(hn::Max(bytes, low_), high_) ^ sign_xor_;
      INTARSIA_UNROLL
      for (int i = 0; i < rows_per_pack; ++i, dst += stride_bytes) {
        if (first + i < Rows && first + i < row_count) masked_store_.store(quantized, i, dst);
      }
    }
  }

 private:
  static constexpr int part_vectors = Vectors == 3 ? 4 : Vectors;
  static constexpr int rows_per_pack = 4 / part_vectors;

  template <typename Tag>
  HWY_INLINE static hn::Vec<Tag> broadcast_lane(Tag tag, uint32_t lane) {
    return hn::BitCast(tag, hn::Set(hn::ScalableTag<uint32_t>(), lane));
  }

  const float* multipliers_;
  Int16s zero_point_;
  Uint8s low_, high_, sign_xor_;
  MaskedByteStore<part_vectors * lanes> masked_store_;
};

/// Stores the first `row_count` rows of a tile as int32.
template <int Rows, int Vectors>
HWY_INLINE void store_accumulators(const Int32s (&acc)[Rows][Vectors], int64_t row_count, int64_t column_count,
                                   std::byte* dst, int64_t stride_bytes) {
  INTARSIA_UNROLL
  for (int row = 0; row < Rows; ++row, dst += stride_bytes) {
    INTARSIA_UNROLL
    for (int v = 0; v < Vectors; ++v) {
      if (row >= row_count || v * lanes >= column_count) continue;
      const LaneMask mask(Vectors == 4 || v == Vectors - 1 ? min(column_count - v * lanes, lanes) : lanes);
      mask.store(hn::BitCast(f32, acc[row][v]), reinterpret_cast<float*>(dst) + v * lanes);
    }
  }
}

template <int ElementSize>
void multiply_int8_panel(const Int8GemmParams& gemm);
template <int ElementSize>
void convolve_int8_depthwise(const Int8DepthwiseParams& params);
void convolve_int8_depthwise_3x3(const Int8DepthwiseParams& params);

}  // namespace intarsia::kernels::INTARSIA_ISA
