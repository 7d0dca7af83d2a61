// Detection of CPU features that the per-ISA kernel tables do not cover.

#include "kernels/dispatch.h"

namespace intarsia::kernels {

#if defined(__x86_64__)
namespace avx512_bf16 {
extern const PackedLhsGemm bfloat16_gemm;
}

// Every AMD core with AVX-512 has two FADD pipes in addition to its two FMA pipes.
bool has_separate_fadd_pipes(const Kernels& kernels) { return kernels.lanes == 16 && __builtin_cpu_is("amd"); }

Kernels enable_bfloat16_gemm(const Kernels& kernels) {
  Kernels result = kernels;
  const bool is_capped = std::string_view(kernels.isa) != "avx512_vnni";
  if (!is_capped && __builtin_cpu_supports("avx512bf16")) result.bfloat16 = &avx512_bf16::bfloat16_gemm;
  return result;
}
#else
bool has_separate_fadd_pipes(const Kernels& /*kernels*/) { return false; }

Kernels enable_bfloat16_gemm(const Kernels& kernels) { return kernels; }
#endif

}  // namespace intarsia::kernels
