// Compiled once for each float instruction set, like the kernels.

#include "kernels/simd/simd.h"

namespace intarsia::kernels::INTARSIA_ISA {

/// Executes register-only multiply-adds and returns their count.
int64_t run_peak_fma_loop(int64_t iteration_count) {
  constexpr int chain_count = vector_registers - 4;
  volatile float volatile_value = 0.5F;
  const Floats half = splat(volatile_value);
  Floats acc[chain_count];
  INTARSIA_UNROLL
  for (Floats& accumulator : acc) accumulator = splat(volatile_value);
  for (int64_t iteration = 0; iteration < iteration_count; ++iteration) {
    INTARSIA_UNROLL
    for (Floats& accumulator : acc) accumulator = hn::MulAdd(accumulator, half, half);
  }
  INTARSIA_UNROLL
  for (const Floats& accumulator : acc) volatile_value = hn::GetLane(accumulator);
  return iteration_count * chain_count * lanes;
}

}  // namespace intarsia::kernels::INTARSIA_ISA
