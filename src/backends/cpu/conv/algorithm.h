#pragma once

#include "backends/cpu/gemm/algorithm.h"

namespace intarsia::cpu {

extern const GemmAlgorithm compact_winograd_algorithm;
extern const GemmAlgorithm winograd_2x2_algorithm;
extern const GemmAlgorithm winograd_4x4_algorithm;
extern const GemmAlgorithm winograd_1d_algorithm;

/// Returns the fastest GEMM or Winograd algorithm for `geometry`.
const GemmAlgorithm& select_conv_algorithm(const WindowGeometry& geometry, const kernels::Kernels& kernels);

}  // namespace intarsia::cpu
