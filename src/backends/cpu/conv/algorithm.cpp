#include "backends/cpu/conv/algorithm.h"

namespace intarsia::cpu {

const GemmAlgorithm& select_conv_algorithm(const WindowGeometry& geometry, const kernels::Kernels& kernels) {
  constexpr int64_t margin = 8;
  return select_fastest_algorithm(
      select_gemm_algorithm(geometry, kernels),
      {&compact_winograd_algorithm, &winograd_2x2_algorithm, &winograd_4x4_algorithm, &winograd_1d_algorithm}, margin,
      geometry, kernels);
}

}  // namespace intarsia::cpu
