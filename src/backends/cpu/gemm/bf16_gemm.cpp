// A packed-LHS GEMM that rounds both operands to bfloat16 and accumulates in float32.

#include "backends/cpu/gemm/packed_lhs_gemm.h"
#include "base/checked_math.h"

namespace intarsia::cpu {
namespace {

std::optional<int64_t> estimate_bfloat16_cycles(const WindowGeometry& geometry, const kernels::Kernels& kernels) {
  if (geometry.groups != 1 || !kernels.bfloat16) return std::nullopt;
  const int64_t pixel_count = geometry.output_rows() * geometry.width.output;
  const int64_t words = ceil_div(geometry.taps() * geometry.input_channels, 2);
  return estimate_gemm_cycles(pixel_count, words, round_up(geometry.output_channels, kernels.lanes), kernels) +
         pixel_count * (count_row_vectors(geometry, kernels) + 2);
}

std::unique_ptr<PackedF32Weights> pack_for_bfloat16(const WindowGeometry& geometry, const WeightSource& source,
                                                    const kernels::Kernels& kernels) {
  return pack_for_packed_lhs_gemm(geometry.taps() == 1 ? "gemm.bf16" : "conv.bf16", bfloat16_algorithm,
                                  *kernels.bfloat16, source, kernels);
}

}  // namespace

constinit const GemmAlgorithm bfloat16_algorithm = {estimate_bfloat16_cycles, pack_for_bfloat16};

}  // namespace intarsia::cpu
