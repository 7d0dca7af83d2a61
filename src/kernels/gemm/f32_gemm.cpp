#include "kernels/gemm/epilogue.h"
#include "kernels/gemm/microkernel.h"
#include "kernels/simd/transpose.h"

namespace intarsia::kernels::INTARSIA_ISA {
namespace {

/// Sums each group of `Kr` adjacent lanes across `Vectors` vectors, and compacts the results, in order, into the
/// leading vectors.
template <int Kr, int Vectors>
HWY_INLINE void sum_adjacent_lanes(Floats* acc) {
  if constexpr (Kr > 1) {
    INTARSIA_UNROLL
    for (int v = 0; v < Vectors; v += 2) {
      const Floats upper = acc[v + 1 < Vectors ? v + 1 : v];
      acc[v / 2] = hn::ConcatEven(f32, upper, acc[v]) + hn::ConcatOdd(f32, upper, acc[v]);
    }
    sum_adjacent_lanes<Kr / 2, (Vectors + 1) / 2>(acc);
  }
}

template <int Kr>
struct F32GemmTraits {
  using Params = GemmParams;
  using A = float;
  using B = float;
  using Accumulator = Floats;
  static constexpr int step = Kr;
  static constexpr int vector_columns = lanes / Kr;
  static constexpr int lane_terms = Kr == 1 ? 1 : 0;
  static constexpr bool has_tile(int vectors) { return has_interleaved_tile(Kr, vectors, lanes); }

  HWY_INLINE static Accumulator init_accumulator(const GemmParams& gemm, int vector) {
    return gemm.bias ? load(gemm.bias + vector * lanes) : hn::Zero(f32);
  }
  HWY_INLINE static Floats load_a(const float* a) {
    if constexpr (Kr == 2) {
      double pair = 0;
      hwy::CopyBytes<sizeof(pair)>(a, &pair);
      return hn::BitCast(f32, hn::Set(hn::ScalableTag<double>(), pair));
    }
    return Kr == 1 ? splat(*a) : Kr == lanes ? load(a) : hn::LoadDup128(f32, a);
  }
  HWY_INLINE static Floats load_b(const float* b) { return load(b); }
  HWY_INLINE static Accumulator multiply_add(Floats a, Floats b, Accumulator accumulator) {
    return hn::MulAdd(a, b, accumulator);
  }

  template <int Rows, int Vectors>
  HWY_INLINE static void apply_epilogue(const GemmParams& gemm, int64_t first_row, Accumulator (&acc)[Rows][Vectors]) {
    INTARSIA_UNROLL
    for (auto& row : acc) sum_adjacent_lanes<Kr, Vectors>(row);
    store_tile<(Vectors + Kr - 1) / Kr>(gemm, first_row, acc);
  }
};

void multiply_f32_panel(const GemmParams& gemm) {
  if (gemm.kr == 1) return multiply_panel<F32GemmTraits<1>>(gemm);
  if (gemm.kr == 2) return multiply_panel<F32GemmTraits<2>>(gemm);
  if (gemm.kr == 4) return multiply_panel<F32GemmTraits<4>>(gemm);
  multiply_panel<F32GemmTraits<lanes>>(gemm);
}

HWY_INLINE Floats load_from_bytes(const std::byte* src) {
  return hn::BitCast(f32, hn::LoadU(hn::ScalableTag<uint8_t>(), reinterpret_cast<const uint8_t*>(src)));
}

void pack_panel(const std::byte* b, int64_t k_size, int64_t k_stride, int64_t column_count, int64_t n_stride,
                float* panel) {
  const int64_t width = (column_count + lanes - 1) / lanes * lanes;
  const int64_t vector_n = column_count / lanes * lanes;
  const auto get_address = [&](int64_t k, int64_t n) {
    return b + (k * k_stride + n * n_stride) * int64_t{sizeof(float)};
  };

  int64_t vector_k = 0;
  if (n_stride == 1) {
    vector_k = k_size;
    for (int64_t k = 0; k < k_size; ++k) {
      for (int64_t n = 0; n < vector_n; n += lanes) store(load_from_bytes(get_address(k, n)), panel + k * width + n);
    }
  } else if (k_stride == 1) {
    vector_k = k_size / lanes * lanes;
    for (int64_t n = 0; n < vector_n; n += lanes) {
      for (int64_t k = 0; k < vector_k; k += lanes) {
        Floats tile[lanes];
        INTARSIA_UNROLL
        for (int i = 0; i < lanes; ++i) tile[i] = load_from_bytes(get_address(k, n + i));
        transpose_square(tile);
        INTARSIA_UNROLL
        for (int i = 0; i < lanes; ++i) store(tile[i], panel + (k + i) * width + n);
      }
    }
  }

  for (int64_t k = vector_n == width ? vector_k : 0; k < k_size; ++k) {
    float* row = panel + k * width;
    if (vector_n < width) store(hn::Zero(f32), row + vector_n);
    for (int64_t n = k < vector_k ? vector_n : 0; n < column_count; ++n)
      hwy::CopyBytes<sizeof(float)>(get_address(k, n), row + n);
  }
}

}  // namespace

// NOLINTNEXTLINE(bugprone-throwing-static-initialization): constinit evaluates get_mr() at compile time.
extern constinit const GemmKernels gemm_kernels = {
    .nr = panel_vectors * lanes,
    .mr = get_mr(panel_vectors),
    .multiply = multiply_f32_panel,
    .pack = pack_panel,
};

}  // namespace intarsia::kernels::INTARSIA_ISA
