#pragma once

#include "kernels/simd/vector_math.h"

/// Sum, maximum and softmax of one contiguous row of floats. `length` must be positive.
namespace intarsia::kernels::INTARSIA_ISA {

/// Returns the offset of the last vector of a row, which has 1 to `lanes` elements.
HWY_INLINE int64_t get_last_vector_offset(int64_t length) { return (length - 1) & -int64_t{lanes}; }

/// Reduces each lane with `step(accumulator, x)`, in four dependency chains that `merge` combines.
template <typename Step, typename Merge>
HWY_INLINE Floats reduce_row_lanes(const float* x, int64_t length, Floats identity, const Step& step,
                                   const Merge& merge) {
  const int64_t last = get_last_vector_offset(length);
  Floats accumulator =
      hn::IfThenElse(hn::FirstN(f32, length - last), step(identity, LaneMask(length - last).load(x + last)), identity);
  int64_t i = 0;
  if (last >= 4 * lanes) {
    Floats accumulators[] = {accumulator, identity, identity, identity};
    for (; i + 4 * lanes <= last; i += 4 * lanes) {
      INTARSIA_UNROLL
      for (int chain = 0; chain < 4; ++chain)
        accumulators[chain] = step(accumulators[chain], load(x + i + chain * lanes));
    }
    accumulator = merge(merge(accumulators[0], accumulators[1]), merge(accumulators[2], accumulators[3]));
  }
  for (; i < last; i += lanes) accumulator = step(accumulator, load(x + i));
  return accumulator;
}

/// Per-lane reduction in which `step(accumulator, x)` adds one term.
template <typename Step>
HWY_INLINE Floats sum_row_lanes(const float* x, int64_t length, const Step& step) {
  return reduce_row_lanes(x, length, splat(0), step, [](Floats a, Floats b) { return a + b; });
}

/// Returns the maximum, broadcast to all lanes. NaN may not propagate.
HWY_INLINE Floats compute_row_max(const float* x, int64_t length) {
  const auto take_max = [](Floats a, Floats b) { return hn::Max(b, a); };
  return hn::MaxOfLanes(f32, reduce_row_lanes(x, length, splat(-infinity), take_max, take_max));
}

/// Returns exp(x - max_value), for x <= max_value.
HWY_INLINE Floats compute_shifted_exp(Floats x, Floats max_value) {
  return compute_exp2((x - max_value) * splat(log2_e));
}

/// `y` may alias `x`.
HWY_INLINE void compute_softmax_row(const float* x, int64_t length, Floats max_value, float* y) {
  const int64_t last = get_last_vector_offset(length);
  const LaneMask mask(length - last);
  const Floats tail =
      hn::IfThenElseZero(hn::FirstN(f32, length - last), compute_shifted_exp(mask.load(x + last), max_value));
  Floats accumulator = tail;
  for (int64_t i = 0; i < last; i += lanes) {
    const Floats weight = compute_shifted_exp(load(x + i), max_value);
    accumulator += weight;
    store(weight, y + i);
  }
  const Floats scale = splat(1) / hn::SumOfLanes(f32, accumulator);
  for (int64_t i = 0; i < last; i += lanes) store(load(y + i) * scale, y + i);
  mask.store(tail * scale, y + last);
}

}  // namespace intarsia::kernels::INTARSIA_ISA
