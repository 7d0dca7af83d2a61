// Prints the single-core peak GFLOP/s as JSON.

#include <cstdio>
#include <exception>
#include <print>

#include "kernels/dispatch.h"
#include "peak_flops.h"

int main() try {
  const auto& kernels = intarsia::kernels::select_best_kernels();
  std::println("{{\"fp32\": {:.1f}}}", intarsia::bench::measure_peak_flops(kernels) / 1e9);
} catch (const std::exception& error) {
  std::fprintf(stderr, "error: %s\n", error.what());
  return 1;
}
