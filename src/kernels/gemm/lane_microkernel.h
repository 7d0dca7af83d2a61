#pragma once

#include "kernels/simd/intrinsics.h"

/// The GEMM inner loop for ISAs with multiply-by-element instructions (Arm). One load fetches four K steps of a row of
/// A, and no broadcast is needed.
namespace intarsia::kernels::INTARSIA_ISA {

inline constexpr bool has_lane_multiply = HWY_ARCH_ARM;

/// `multiply_add<Lane>` accumulates, for each column, the dot product of its `Terms` weights with lane `Lane` of `a`.
/// The asm is volatile so that the compiler does not hoist the loads, for which the tile has no free registers.
template <int Terms>
struct LaneMultiply;

/// Loads the bits of `Count` lanes: 1 or `lanes`.
template <int Count>
Floats load_lanes(const void* src);

#if HWY_ARCH_ARM
template <>
HWY_INLINE Floats load_lanes<lanes>(const void* src) {
  return hn::BitCast(f32, hn::LoadU(hn::ScalableTag<uint8_t>(), static_cast<const uint8_t*>(src)));
}

template <>
HWY_INLINE Floats load_lanes<1>(const void* src) {
  Floats lane;
  asm("ldr %s0, %1" : "=w"(lane.raw) : "m"(*static_cast<const uint8_t (*)[sizeof(float)]>(src)));
  return lane;
}

template <>
struct LaneMultiply<1> {
  HWY_INLINE static float32x4_t load_b(const float* b) { return vld1q_f32(b); }
  template <int Lane>
  HWY_INLINE static void multiply_add(Floats a, float32x4_t b, Floats& accumulator) {
    asm volatile("fmla %0.4s, %1.4s, %2.s[%c3]" : "+w"(accumulator.raw) : "w"(b), "w"(a.raw), "i"(Lane));
  }
};

/// The load deinterleaves each column's int16 pair. An int16 lane operand must be in v0-v15 (constraint "x").
template <>
struct LaneMultiply<2> {
  HWY_INLINE static int16x4x2_t load_b(const std::byte* b) { return vld2_s16(reinterpret_cast<const int16_t*>(b)); }
  template <int Lane>
  HWY_INLINE static void multiply_add(Floats a, const int16x4x2_t& b, hn::Vec128<int32_t>& accumulator) {
    asm volatile("smlal %0.4s, %1.4h, %2.h[%c3]" : "+w"(accumulator.raw) : "w"(b.val[0]), "x"(a.raw), "i"(2 * Lane));
    asm volatile("smlal %0.4s, %1.4h, %2.h[%c3]"
                 : "+w"(accumulator.raw)
                 : "w"(b.val[1]), "x"(a.raw), "i"(2 * Lane + 1));
  }
};

template <>
struct LaneMultiply<4> {
  HWY_INLINE static int8x16_t load_b(const std::byte* b) { return vld1q_s8(reinterpret_cast<const int8_t*>(b)); }
  template <int Lane>
  HWY_INLINE static void multiply_add(Floats a, int8x16_t b, hn::Vec128<int32_t>& accumulator) {
    asm volatile("sdot %0.4s, %1.16b, %2.4b[%c3]" : "+w"(accumulator.raw) : "w"(b), "w"(a.raw), "i"(Lane));
  }
};
#endif

template <typename Traits>
concept MultipliesByLane = has_lane_multiply && Traits::lane_terms > 0;

/// Accumulates vectors [Index, End) of `b`; `weights` is vector `Index`. Each is loaded once for all rows.
template <typename Traits, int Index, int End, typename Weights, int Rows, int Vectors>
HWY_INLINE void accumulate_lanes(const Floats (&a)[Rows], const typename Traits::B* b, const Weights& weights,
                                 typename Traits::Accumulator (&acc)[Rows][Vectors]) {
  using Multiply = LaneMultiply<Traits::lane_terms>;
  const auto load_next = [&] { return Multiply::load_b(b + (Index + 1) * lanes * Traits::step); };
  // An in-order core needs the next load issued early. The int16 path cannot: its weights use both free registers.
  constexpr bool loads_ahead = Index + 1 < End && Traits::lane_terms != 2;
  const Weights next = loads_ahead ? load_next() : weights;
  INTARSIA_UNROLL
  for (int m = 0; m < Rows; ++m)
    Multiply::template multiply_add<Index / Vectors>(a[m], weights, acc[m][Index % Vectors]);
  if constexpr (Index + 1 < End) accumulate_lanes<Traits, Index + 1, End>(a, b, loads_ahead ? next : load_next(), acc);
}

/// Advances `k` by `Steps` K steps per iteration while that many remain before `end`. Calls `on_step` once per step.
template <typename Traits, int Steps, int Rows, int Vectors, typename OnStep>
HWY_INLINE void multiply_by_lane(const typename Traits::A* const (&rows)[Rows], int64_t& k, int64_t end,
                                 const typename Traits::B*& b, typename Traits::Accumulator (&acc)[Rows][Vectors],
                                 const OnStep& on_step) {
  for (; k + Steps * Traits::step <= end; k = hide_from_optimizer(k + Steps * Traits::step)) {
    Floats a[Rows];
    INTARSIA_UNROLL
    for (int m = 0; m < Rows; ++m) a[m] = load_lanes<Steps>(rows[m] + k);
    INTARSIA_UNROLL
    for (int step = 0; step < Steps; ++step) on_step();
    accumulate_lanes<Traits, 0, Steps * Vectors>(a, b, LaneMultiply<Traits::lane_terms>::load_b(b), acc);
    b = hide_from_optimizer(b + Steps * Vectors * lanes * Traits::step);
  }
}

}  // namespace intarsia::kernels::INTARSIA_ISA
