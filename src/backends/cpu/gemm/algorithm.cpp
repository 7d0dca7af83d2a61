#include "backends/cpu/gemm/algorithm.h"

#include <algorithm>
#include <bit>

#include "base/checked_math.h"

namespace intarsia::cpu {
namespace {

// Single-core memory bandwidth. Transformed weights are up to 4x larger, so small feature maps are memory-bound.
constexpr int64_t memory_bytes_per_cycle = 6;
// The cost of a tile's prologue and epilogue, in equivalent K steps.
constexpr int64_t tile_overhead_k = 6;

}  // namespace

const GemmAlgorithm& select_gemm_algorithm(const WindowGeometry& geometry, const kernels::Kernels& kernels) {
  constexpr int64_t margin = 24;
  return select_fastest_algorithm(implicit_gemm_algorithm, {&inner_product_algorithm, &bfloat16_algorithm}, margin,
                                  geometry, kernels);
}

const GemmAlgorithm& select_fastest_algorithm(const GemmAlgorithm& initial,
                                              std::initializer_list<const GemmAlgorithm*> candidates, int64_t margin,
                                              const WindowGeometry& geometry, const kernels::Kernels& kernels) {
  const GemmAlgorithm* best = &initial;
  int64_t best_cycles = best->estimate_cycles(geometry, kernels).value();
  for (const GemmAlgorithm* candidate : candidates) {
    const std::optional<int64_t> cycles = candidate->estimate_cycles(geometry, kernels);
    if (!cycles || *cycles + *cycles / margin >= best_cycles) continue;
    best = candidate;
    best_cycles = *cycles;
  }
  return *best;
}

int64_t estimate_gemm_cycles(int64_t m, int64_t k, int64_t n, const kernels::Kernels& kernels) {
  // With K interleaving, a small `n` is padded only to a power of two.
  const int64_t width = n <= kernels.lanes / 2 ? std::bit_ceil<uint64_t>(n) : round_up(n, kernels.lanes);
  const int64_t row_cost = k * width + tile_overhead_k * round_up(n, kernels.lanes);
  return std::max(checked_mul(m, row_cost) / (2 * kernels.lanes),
                  k * width * int64_t{sizeof(float)} / memory_bytes_per_cycle);
}

}  // namespace intarsia::cpu
