#pragma once

#include "kernels/gemm/gemm.h"

/// GEMM variants that first pack a block of rows of A (the LHS) into a format that multiplies faster.
namespace intarsia::kernels {

/// The packed weights of one K block, for all columns.
struct PackedRhsBlock {
  int64_t k_size = 0;  ///< A multiple of `k_multiple`.
  int64_t width = 0;   ///< A multiple of the vector length.
  /// Consecutive panels, each with `k_size / elements_per_word` rows followed by `trailer_rows` rows.
  float* panels = nullptr;
  /// For each k, the scale by which its weights were divided. Padded to full vectors, plus one extra vector.
  float* k_scales = nullptr;
};

/// Packs rows of A into `packed_lhs`, `stride` words apart. `stride` covers a row in full vectors, plus one extra.
struct LhsPackParams {
  const float* a = nullptr;
  LhsLayout a_layout;
  int64_t k_size = 0;  ///< At least the total segment length; the remainder is zero-filled.
  const float* k_scales = nullptr;
  float* packed_lhs = nullptr;
  int64_t stride = 0;
};

inline constexpr int gemv_panel_count = 4;

struct PackedLhsGemm {
  int nr;
  int k_multiple;
  int elements_per_word;  ///< A word is 32 bits.
  int trailer_rows;
  /// Converts `k_size` rows (a multiple of `k_multiple`) of a float panel to the layout of `PackedRhsBlock::panels`.
  void (*pack)(const float* f32_panel, int64_t k_size, int64_t width, float* panel);
  /// Optional. Finalizes a block after all its panels are packed. Returns false if the weights are unsuitable.
  bool (*prepare)(const PackedRhsBlock& weights);
  void (*pack_lhs)(const LhsPackParams& params);
  /// `gemm.a` must be the output of `pack_lhs`, with one segment that covers all its words.
  void (*multiply)(const GemmParams& gemm);
  /// Optional. Like `multiply`, for one row and `gemv_panel_count` full panels. Several concurrent streams achieve
  /// higher memory bandwidth than one.
  void (*multiply_gemv)(const GemmParams& first, int64_t panel_stride) = nullptr;
};

}  // namespace intarsia::kernels
