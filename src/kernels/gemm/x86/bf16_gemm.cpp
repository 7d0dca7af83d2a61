// GEMM with bfloat16 operands and float32 accumulation, at twice the float32 throughput.

#include "kernels/gemm/epilogue.h"
#include "kernels/gemm/microkernel.h"
#include "kernels/gemm/packed_lhs_gemm.h"
#include "kernels/gemm/packed_lhs_rows.h"

namespace intarsia::kernels::INTARSIA_ISA {
namespace {

/// Each 32-bit word holds two elements that are adjacent along K.
struct Bf16GemmTraits {
  using Params = GemmParams;
  using A = float;
  using B = float;
  using Accumulator = Floats;
  static constexpr int step = 1;
  static constexpr int vector_columns = lanes;
  static constexpr bool has_tile(int /*vectors*/) { return true; }

  HWY_INLINE static Accumulator init_accumulator(const GemmParams& gemm, int vector) {
    return gemm.bias ? load(gemm.bias + vector * lanes) : hn::Zero(f32);
  }
  HWY_INLINE static Floats load_a(const float* a) { return splat(*a); }
  HWY_INLINE static Floats load_b(const float* b) { return load(b); }
  HWY_INLINE static Accumulator multiply_add(Floats a, Floats b, Accumulator accumulator) {
    return {_mm512_dpbf16_ps(accumulator.raw, reinterpret_cast<__m512bh>(b.raw), reinterpret_cast<__m512bh>(a.raw))};
  }
  template <int Rows, int Vectors>
  HWY_INLINE static void apply_epilogue(const GemmParams& gemm, int64_t first_row, Accumulator (&acc)[Rows][Vectors]) {
    store_tile<Vectors>(gemm, first_row, acc);
  }
};

HWY_INLINE __m256i round_to_bfloat16(Floats values) {
  return reinterpret_cast<__m256i>(_mm512_cvtneps_pbh(values.raw));
}

void pack_bfloat16_rhs(const float* f32_panel, int64_t k_size, int64_t width, float* panel) {
  for (int64_t k = 0; k < k_size; k += 2, f32_panel += 2 * width, panel += width) {
    for (int64_t n = 0; n < width; n += lanes) {
      const __m512i even = _mm512_cvtepu16_epi32(round_to_bfloat16(load(f32_panel + n)));
      const __m512i odd = _mm512_cvtepu16_epi32(round_to_bfloat16(load(f32_panel + width + n)));
      _mm512_storeu_si512(panel + n, _mm512_or_si512(even, _mm512_slli_epi32(odd, 16)));
    }
  }
}

void pack_bfloat16_lhs(const LhsPackParams& arguments) {
  const LhsPackParams params = arguments;
  RowReader reader(params.a, params.a_layout);
  for (int64_t row = 0; row < params.a_layout.count; ++row) {
    auto* dst = reinterpret_cast<uint16_t*>(params.packed_lhs + row * params.stride);
    dst[params.k_size - 1] = 0;
    reader.read_row([&](int64_t k, Floats values) {
      _mm256_storeu_si256(reinterpret_cast<__m256i*>(dst + k), round_to_bfloat16(values));
    });
  }
}

}  // namespace

extern constinit const PackedLhsGemm bfloat16_gemm = {
    .nr = panel_vectors * lanes,
    .k_multiple = 2,
    .elements_per_word = 2,
    .trailer_rows = 0,
    .pack = pack_bfloat16_rhs,
    .prepare = nullptr,
    .pack_lhs = pack_bfloat16_lhs,
    .multiply = multiply_panel<Bf16GemmTraits>,
};

}  // namespace intarsia::kernels::INTARSIA_ISA
