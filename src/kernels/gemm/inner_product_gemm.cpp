// GEMM using Winograd's inner-product identity,
//
//   a0 b0 + a1 b1 = (a0 + b1)(a1 + b0) - a0 a1 - b0 b1,
//
// whose last two terms are precomputed once per row and once per column. It replaces a multiply with two adds, which
// are free on a core with separate FADD pipes. Pairing the first two of every four K elements saturates both the FADD
// and the FMA pipes: four multiply-adds in the time of three.
//
// The rounding error matches a direct dot product only if A and B have similar magnitudes, so both are scaled by powers
// of two.

#include "kernels/gemm/epilogue.h"
#include "kernels/gemm/microkernel.h"
#include "kernels/gemm/packed_lhs_gemm.h"
#include "kernels/gemm/packed_lhs_rows.h"

namespace intarsia::kernels::INTARSIA_ISA {
#ifndef __AVX512F__
// has_separate_fadd_pipes() is false for every other instruction set, so these kernels are never selected there.
extern constinit const PackedLhsGemm inner_product_gemm_kernels = {};
#else
namespace {

constexpr int k_step = 4;
constexpr int inner_product_vectors = 2;
// Each row of A and each column of B ends with two values: the sum of its pair products, and its scale.
constexpr int trailer_size = 2;
constexpr int inner_product_nr = inner_product_vectors * lanes;

/// Each K step reads four cache lines of weights per vector, and issues `Prefetches` prefetches per vector.
template <int Prefetches>
struct InnerProductTraits {
  using Params = GemmParams;
  using A = float;
  using B = float;
  using Accumulator = Floats;
  struct StepOperands {
    Floats values[k_step];
  };
  static constexpr int step = k_step;
  static constexpr int vector_columns = lanes;
  static constexpr bool has_tile(int vectors) { return vectors <= inner_product_vectors; }
  static constexpr int get_prefetch_count(int vectors) { return vectors * Prefetches; }

  HWY_INLINE static const float* get_panel_trailer(const GemmParams& gemm, int vectors, int row) {
    return gemm.packed_b + (gemm.a_layout.segments->end + row) * vectors * lanes;
  }

  HWY_INLINE static Accumulator init_accumulator(const GemmParams& /*gemm*/, int /*vector*/) { return hn::Zero(f32); }
  HWY_INLINE static StepOperands load_a(const float* a) {
    return {{pin_to_register(splat(a[0])), pin_to_register(splat(a[1])), pin_to_register(splat(a[2])),
             pin_to_register(splat(a[3]))}};
  }
  HWY_INLINE static StepOperands load_b(const float* b) {
    return {{pin_to_register(load(b)), pin_to_register(load(b + lanes)), pin_to_register(load(b + 2 * lanes)),
             pin_to_register(load(b + 3 * lanes))}};
  }
  HWY_INLINE static Accumulator multiply_add(const StepOperands& a, const StepOperands& b, Accumulator accumulator) {
    accumulator = hn::MulAdd(a.values[3], b.values[3], hn::MulAdd(a.values[2], b.values[2], accumulator));
    return hn::MulAdd(a.values[0] + b.values[1], a.values[1] + b.values[0], accumulator);
  }

  template <int Rows, int Vectors>
  HWY_INLINE static void apply_epilogue(const GemmParams& gemm, int64_t first_row, Accumulator (&acc)[Rows][Vectors]) {
    const float* row_trailer = gemm.a + (first_row + 1) * gemm.a_layout.stride - trailer_size;
    Floats column_corrections[Vectors];
    Floats scales[Vectors];
    Floats bias[Vectors];
    INTARSIA_UNROLL
    for (int v = 0; v < Vectors; ++v) {
      column_corrections[v] = load(get_panel_trailer(gemm, Vectors, 0) + v * lanes);
      scales[v] = load(get_panel_trailer(gemm, Vectors, 1) + v * lanes);
      bias[v] = gemm.bias ? load(gemm.bias + v * lanes) : hn::Zero(f32);
    }
    INTARSIA_UNROLL
    for (int m = 0; m < Rows; ++m, row_trailer = hide_from_optimizer(row_trailer + gemm.a_layout.stride)) {
      INTARSIA_UNROLL
      for (int v = 0; v < Vectors; ++v) {
        acc[m][v] = hn::MulAdd((acc[m][v] - (column_corrections[v] + splat(row_trailer[0]))) * splat(row_trailer[1]),
                               scales[v], bias[v]);
      }
    }
    store_tile<Vectors>(gemm, first_row, acc);
  }
};

void multiply_inner_product(const GemmParams& gemm) {
  // With fewer than four tiles, one prefetch per vector would not cover the next panel.
  const bool needs_full_prefetch = gemm.prefetch_address && gemm.a_layout.count > 2 &&
                                   gemm.a_layout.count <= int64_t{3} * get_mr(inner_product_vectors);
  needs_full_prefetch ? multiply_panel<InnerProductTraits<k_step>, inner_product_vectors>(gemm)
                      : multiply_panel<InnerProductTraits<1>, inner_product_vectors>(gemm);
}

void multiply_inner_product_gemv(const GemmParams& first, int64_t panel_stride) {
  using Traits = InnerProductTraits<1>;
  Floats acc[gemv_panel_count][1][inner_product_vectors] = {};
  for (int64_t k = 0; k < first.a_layout.segments->end; k += k_step) {
    const Traits::StepOperands a = Traits::load_a(first.a + k);
    INTARSIA_UNROLL
    for (int i = 0; i < gemv_panel_count * inner_product_vectors; ++i) {
      const int panel = i / inner_product_vectors;
      const int v = i % inner_product_vectors;
      const float* b = first.packed_b + panel * panel_stride + k * inner_product_nr + v * k_step * lanes;
      acc[panel][0][v] = Traits::multiply_add(a, Traits::load_b(b), acc[panel][0][v]);
    }
  }
  INTARSIA_UNROLL
  for (int panel = 0; panel < gemv_panel_count; ++panel) {
    GemmParams gemm = first;
    gemm.packed_b += panel * panel_stride;
    gemm.c += panel * inner_product_nr;
    if (gemm.bias) gemm.bias += panel * inner_product_nr;
    if (gemm.residual) gemm.residual += panel * inner_product_nr;
    Traits::apply_epilogue(gemm, 0, acc[panel]);
  }
}

/// The largest power of two <= `magnitude`, and its reciprocal. They are 0 and 2^127 if `magnitude` is zero.
struct PowerOfTwoScale {
  Floats power;
  Floats inverse;

  HWY_INLINE explicit PowerOfTwoScale(Floats magnitude) {
    const hn::RebindToSigned<decltype(f32)> bits;
    const auto exponent = hn::BitCast(bits, magnitude) & hn::Set(bits, 0x7f800000);
    power = hn::BitCast(f32, exponent);
    inverse = hn::BitCast(f32, hn::Set(bits, 0x7f000000) - exponent);
  }
};

/// Calls `visit(panel, panel_width)` for each panel.
template <typename Visit>
HWY_INLINE void for_each_panel(const PackedRhsBlock& weights, const Visit& visit) {
  for (int64_t column = 0; column < weights.width; column += inner_product_nr) {
    visit(weights.panels + column * (weights.k_size + trailer_size), min(inner_product_nr, weights.width - column));
  }
}

/// Computes scales that equalize the rows of B. Row k of B is divided by its scale, and column k of A multiplied.
void compute_k_scales(const PackedRhsBlock& weights) {
  for (int64_t k = 0; k < weights.k_size; k += k_step) {
    Floats magnitudes[k_step] = {hn::Zero(f32), hn::Zero(f32), hn::Zero(f32), hn::Zero(f32)};
    for_each_panel(weights, [&](const float* panel, int64_t width) {
      for (int64_t n = 0; n < width; n += lanes) {
        INTARSIA_UNROLL
        for (int i = 0; i < k_step; ++i) magnitudes[i] += hn::Abs(load(panel + (k + i) * width + n));
      }
    });
    for (int i = 0; i < k_step; ++i) {
      weights.k_scales[k + i] = hn::GetLane(
          PowerOfTwoScale(hn::SumOfLanes(f32, magnitudes[i]) * splat(1.0F / static_cast<float>(weights.width))).power);
    }
  }
}

template <int Vectors>
bool prepare_panel(float* panel, int64_t k_size, const float* k_scales) {
  const auto load_equalized = [&](int64_t k, int v) {
    return load(panel + (k * Vectors + v) * lanes) * PowerOfTwoScale(splat(k_scales[k])).inverse;
  };
  const Floats count = splat(static_cast<float>(k_size));
  Floats magnitudes[Vectors];
  Floats inverses[Vectors];
  Floats products[Vectors];
  Floats near_zero_counts[Vectors];
  for (int v = 0; v < Vectors; ++v) {
    magnitudes[v] = products[v] = near_zero_counts[v] = hn::Zero(f32);
    for (int64_t k = 0; k < k_size; k += 2)
      magnitudes[v] += hn::Abs(load_equalized(k, v)) + hn::Abs(load_equalized(k + 1, v));
    const PowerOfTwoScale scale(magnitudes[v] / count);
    inverses[v] = scale.inverse;
    store(scale.power, panel + ((k_size + 1) * Vectors + v) * lanes);
  }

  for (int64_t k = 0; k < k_size; k += k_step) {
    Floats tile[Vectors][k_step];
    INTARSIA_UNROLL
    for (int i = 0; i < Vectors * k_step; ++i) {
      const int v = i % Vectors;
      const Floats weight = tile[v][i / Vectors] = load_equalized(k + i / Vectors, v) * inverses[v];
      // An all-zero row of B zeroes its column of A, so it does not count toward sparsity.
      if (k_scales[k + i / Vectors] != 0)
        near_zero_counts[v] += hn::IfThenElseZero(hn::Abs(weight) < splat(1.0F / 32), splat(1));
    }
    INTARSIA_UNROLL
    for (int v = 0; v < Vectors; ++v) products[v] = hn::MulAdd(tile[v][0], tile[v][1], products[v]);
    INTARSIA_UNROLL
    for (int i = 0; i < Vectors * k_step; ++i) store(tile[i / k_step][i % k_step], panel + (k * Vectors + i) * lanes);
  }

  bool is_suitable = true;
  for (int v = 0; v < Vectors; ++v) {
    store(products[v], panel + (k_size * Vectors + v) * lanes);
    const auto is_dense = hn::Or(near_zero_counts[v] <= count * splat(0.5F), magnitudes[v] == hn::Zero(f32));
    is_suitable &= hn::AllTrue(f32, hn::And(is_dense, hn::IsFinite(magnitudes[v])));
  }
  return is_suitable;
}

/// Returns false if a weight is not finite, or if a column is so sparse that its outputs could be far smaller than the
/// rounding error of their row.
bool prepare_inner_product_rhs(const PackedRhsBlock& weights) {
  compute_k_scales(weights);
  bool is_suitable = true;
  for_each_panel(weights, [&](float* panel, int64_t width) {
    is_suitable =
        is_suitable && (width > lanes ? prepare_panel<2> : prepare_panel<1>)(panel, weights.k_size, weights.k_scales);
  });
  return is_suitable;
}

/// Lane i of the result is the sum of the lanes of `rows[i]`.
template <int Count = lanes>
HWY_INLINE Floats sum_lanes_per_row(Floats* rows) {
  if constexpr (Count == 1) {
    return rows[0];
  } else {
    INTARSIA_UNROLL
    for (int i = 0; i < Count; i += 2)
      rows[i / 2] = hn::ConcatEven(f32, rows[i + 1], rows[i]) + hn::ConcatOdd(f32, rows[i + 1], rows[i]);
    return sum_lanes_per_row<Count / 2>(rows);
  }
}

// Processes `lanes` rows at a time, to batch their horizontal sums.
void pack_inner_product_lhs(const LhsPackParams& arguments) {
  const LhsPackParams params = arguments;
  const LhsLayout& a_layout = params.a_layout;
  const int64_t padded_k = (params.k_size + lanes - 1) / lanes * lanes;
  const hn::RebindToSigned<decltype(f32)> bits;
  const auto is_pair_start = hn::RebindMask(f32, (hn::Iota(bits, 0) & hn::Set(bits, k_step - 1)) == hn::Zero(bits));
  RowReader reader(params.a, a_layout);
  for (int64_t first = 0; first < a_layout.count; first += lanes) {
    const int64_t count = min(a_layout.count - first, lanes);
    Floats acc[lanes];
    for (int64_t m = count; m < lanes; ++m) acc[m] = hn::Zero(f32);
    for (int64_t m = 0; m < count; ++m) {
      float* dst = params.packed_lhs + (first + m) * params.stride;
      Floats magnitude = hn::Zero(f32);
      store(magnitude, dst + padded_k - lanes);
      reader.read_row([&](int64_t k, Floats values) {
        values *= load(params.k_scales + k);
        magnitude += hn::Abs(values);
        store(values, dst + k);
      });
      acc[m] = magnitude;
    }

    const PowerOfTwoScale scale(sum_lanes_per_row(acc) * splat(1.0F / static_cast<float>(params.k_size)));
    float powers[lanes];
    float values[lanes];
    store(scale.power, powers);
    store(scale.inverse, values);
    for (int64_t m = 0; m < count; ++m) {
      float* row = params.packed_lhs + (first + m) * params.stride;
      const Floats inverse = splat(values[m]);
      Floats products = hn::Zero(f32);
      for (int64_t k = 0; k < padded_k; k += lanes) {
        const Floats scaled = load(row + k) * inverse;
        products = hn::MulAdd(scaled, hn::Reverse2(f32, scaled), products);
        store(scaled, row + k);
      }
      acc[m] = hn::IfThenElseZero(is_pair_start, products);
    }
    store(sum_lanes_per_row(acc), values);
    for (int64_t m = 0; m < count; ++m) {
      float* trailer = params.packed_lhs + (first + m + 1) * params.stride - trailer_size;
      trailer[0] = values[m];
      trailer[1] = powers[m];
    }
  }
}

}  // namespace

extern constinit const PackedLhsGemm inner_product_gemm_kernels = {
    .nr = inner_product_nr,
    .k_multiple = k_step,
    .elements_per_word = 1,
    .trailer_rows = trailer_size,
    .pack = [](const float* f32_panel, int64_t k_size, int64_t width,
               float* panel) { __builtin_memcpy(panel, f32_panel, k_size * width * sizeof(float)); },
    .prepare = prepare_inner_product_rhs,
    .pack_lhs = pack_inner_product_lhs,
    .multiply = multiply_inner_product,
    .multiply_gemv = multiply_inner_product_gemv,
};
#endif

}  // namespace intarsia::kernels::INTARSIA_ISA
