#include "peak_flops.h"

#include <algorithm>
#include <chrono>
#include <cstdint>

#define INTARSIA_DECLARE_PEAK_FMA_LOOP(isa)           \
  namespace intarsia::kernels::isa {                  \
  int64_t run_peak_fma_loop(int64_t iteration_count); \
  }

INTARSIA_DECLARE_PEAK_FMA_LOOP(baseline)
#if defined(__x86_64__)
INTARSIA_DECLARE_PEAK_FMA_LOOP(avx2)
INTARSIA_DECLARE_PEAK_FMA_LOOP(avx512)
#endif

namespace intarsia::bench {
namespace {

auto select_peak_fma_loop([[maybe_unused]] int lanes) {
#if defined(__x86_64__)
  if (lanes == 16) return kernels::avx512::run_peak_fma_loop;
  if (lanes == 8) return kernels::avx2::run_peak_fma_loop;
#endif
  return kernels::baseline::run_peak_fma_loop;
}

}  // namespace

double measure_peak_flops(const kernels::Kernels& kernels) {
  const auto run_peak_fma_loop = select_peak_fma_loop(kernels.lanes);
  double peak_flops = 0;
  for (int repetition = 0; repetition < 40; ++repetition) {
    const auto start = std::chrono::steady_clock::now();
    const int64_t multiply_adds = run_peak_fma_loop(1'000'000);
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    peak_flops = std::max(peak_flops, 2 * static_cast<double>(multiply_adds) / elapsed.count());
  }
  return peak_flops;
}

}  // namespace intarsia::bench
