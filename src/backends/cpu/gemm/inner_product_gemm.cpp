// Winograd inner-product GEMM: a packed-LHS GEMM that trades multiplies for adds.

#include <algorithm>

#include "backends/cpu/gemm/packed_lhs_gemm.h"
#include "base/checked_math.h"

namespace intarsia::cpu {
namespace {

std::optional<int64_t> estimate_inner_product_cycles(const WindowGeometry& geometry, const kernels::Kernels& kernels) {
  if (geometry.groups != 1 || !kernels::has_separate_fadd_pipes(kernels)) return std::nullopt;
  const int64_t pixel_count = geometry.output_rows() * geometry.width.output;
  const int64_t k_size = geometry.taps() * geometry.input_channels;
  // An odd last vector is load-bound.
  const int64_t vectors = ceil_div(geometry.output_channels, kernels.lanes);
  const int64_t multiply_cycles =
      estimate_gemm_cycles(pixel_count, k_size * 25 / 32 + 3, (2 * vectors + vectors % 2) * kernels.lanes / 2, kernels);
  // With few rows the GEMM is bound by loading the weights, whose size is unchanged.
  return std::max(multiply_cycles, estimate_gemm_cycles(1, k_size, geometry.output_channels, kernels)) +
         pixel_count * (3 * count_row_vectors(geometry, kernels) + 8);
}

std::unique_ptr<PackedF32Weights> pack_for_inner_product(const WindowGeometry& geometry, const WeightSource& source,
                                                         const kernels::Kernels& kernels) {
  auto weights = pack_for_packed_lhs_gemm(geometry.taps() == 1 ? "gemm.paired" : "conv.paired", inner_product_algorithm,
                                          kernels.inner_product_gemm, source, kernels);
  if (weights) return weights;
  return implicit_gemm_algorithm.pack(geometry, source, kernels);
}

}  // namespace

constinit const GemmAlgorithm inner_product_algorithm = {estimate_inner_product_cycles, pack_for_inner_product};

}  // namespace intarsia::cpu
