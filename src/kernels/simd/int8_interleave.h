#pragma once

#include "kernels/quantization/int8_epilogue.h"

namespace intarsia::kernels::INTARSIA_ISA {

/// Channels per block of a depthwise convolution.
inline constexpr int64_t block_channels = 4 * lanes;

template <typename Vector>
HWY_INLINE Uint8s zero_extend_to_vector(Vector vector) {
  if constexpr (std::is_same_v<Vector, Uint8s>) {
    return vector;
  } else {
    return zero_extend_to_vector(hn::ZeroExtendVector(hn::Twice<hn::DFromV<Vector>>(), vector));
  }
}

/// Interleaves the bytes `load_row(i)` of three or four rows into one 32-bit lane per channel.
template <int Rows, typename LoadRow, int Vectors>
HWY_INLINE void interleave_quads(const LoadRow& load_row, Int32s sign_xor, Int32s (&quads)[Vectors]) {
  Uint8s row[4];
  INTARSIA_UNROLL
  for (int i = 0; i < Rows; ++i) {
    row[i] = permute_lanes(zero_extend_to_vector(load_row(i)), [](Int32s lane) {
      return hn::ShiftLeft<vector_blocks_log2>(lane & hn::Set(i32_tag, 3)) + hn::ShiftRight<2>(lane);
    });
  }
  if constexpr (Rows == 3) row[3] = row[2];
  INTARSIA_UNROLL
  for (int v = 0; v < Vectors; ++v) {
    const auto pairs = [&](int i) {
      return hn::BitCast(i16_tag, v < 2 ? hn::InterleaveLower(u8_tag, row[i], row[i + 1])
                                        : hn::InterleaveUpper(u8_tag, row[i], row[i + 1]));
    };
    quads[v] = sign_xor ^ hn::BitCast(i32_tag, v % 2 == 0 ? hn::InterleaveLower(i16_tag, pairs(0), pairs(2))
                                                          : hn::InterleaveUpper(i16_tag, pairs(0), pairs(2)));
  }
}

}  // namespace intarsia::kernels::INTARSIA_ISA
