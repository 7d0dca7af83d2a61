#pragma once

#include "kernels/simd/intrinsics.h"

/// Elementary functions on float vectors. All propagate NaN. The polynomials are minimax fits; each comment states the
/// approximation error, to which float rounding adds 1-2 ULP.
namespace intarsia::kernels::INTARSIA_ISA {

inline constexpr hn::RebindToSigned<decltype(f32)> i32;
using Integers = hn::Vec<hn::ScalableTag<int32_t>>;

inline constexpr float infinity = __builtin_inff();
inline constexpr float log2_e = 1.44269504F;

/// `coefficients` are ordered from the highest degree to the lowest.
template <typename... Coefficients>
HWY_INLINE Floats evaluate_polynomial(Floats x, Coefficients... coefficients) {
  const float c[] = {coefficients...};
  constexpr int count = sizeof...(coefficients);
  if constexpr (count <= 6) {
    Floats sum = splat(c[0]);
    INTARSIA_UNROLL
    for (int i = 1; i < count; ++i) sum = hn::MulAdd(sum, x, splat(c[i]));
    return sum;
  }
  // A long FMA dependency chain is latency-bound. Evaluating two terms per step halves its length.
  Floats sum = count % 2 == 0 ? hn::MulAdd(splat(c[0]), x, splat(c[1])) : splat(c[0]);
  INTARSIA_UNROLL
  for (int i = 2 - count % 2; i < count; i += 2)
    sum = hn::MulAdd(sum, x * x, hn::MulAdd(splat(c[i]), x, splat(c[i + 1])));
  return sum;
}

/// Return NaN if either operand is NaN.
HWY_INLINE Floats max_propagate_nan(Floats a, Floats b) { return hn::IfThenElse(hn::IsNaN(b), b, clamp_min(a, b)); }
HWY_INLINE Floats min_propagate_nan(Floats a, Floats b) { return hn::IfThenElse(hn::IsNaN(b), b, clamp_max(a, b)); }

/// Adding this to a float of magnitude below 2^22 leaves the nearest integer in the low mantissa bits.
inline constexpr float rounding_bias = 0x1.8p23F;

/// Only the low nine bits of `exponent` are used.
HWY_INLINE Floats make_power_of_two(Integers exponent) {
  return hn::BitCast(f32, hn::ShiftLeft<23>(exponent + hn::Set(i32, 127)));
}

/// Returns x * 2^n, for integer n in [-250, 250].
HWY_INLINE Floats scale_by_power_of_two(Floats x, Floats n) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
  return {_mm512_scalef_ps(x.raw, n.raw)};
#else
  const Integers integer_part = hn::BitCast(i32, n + splat(rounding_bias)) - hn::BitCast(i32, splat(rounding_bias));
  const Integers half = hn::ShiftRight<1>(integer_part);
  return x * make_power_of_two(half) * make_power_of_two(integer_part - half);
#endif
}

/// x = n ln 2 + remainder, with integer n and |remainder| <= ln(2) / 2.
struct ExpRangeReduction {
  Floats n;
  Floats remainder;

  HWY_INLINE explicit ExpRangeReduction(Floats x)
      : n(hn::MulAdd(x, splat(log2_e), splat(rounding_bias)) - splat(rounding_bias)),
        remainder(hn::NegMulAdd(n, splat(-2.12194440e-4F), hn::NegMulAdd(n, splat(0.693359375F), x))) {}
};

/// Relative error 9e-8.
HWY_INLINE Floats compute_exp(Floats x) {
  const ExpRangeReduction reduced(clamp(x, splat(-105), splat(89)));
  return scale_by_power_of_two(evaluate_polynomial(reduced.remainder, 0.00829031225F, 0.0418979302F, 0.166676357F,
                                                   0.499991506F, 0.999999702F, 1.0F),
                               reduced.n);
}

/// Returns 2^x. Denormal results may be flushed to zero. Relative error 8e-8.
HWY_INLINE Floats compute_exp2(Floats x) {
  const auto exp2_fraction = [](Floats fraction) {
    return evaluate_polynomial(fraction, 0.00186713052F, 0.00901702885F, 0.0557999127F, 0.240164444F, 0.693151295F,
                               1.0F);
  };
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
  // Both instructions apply the floor internally, and are correct for any magnitude.
  return scale_by_power_of_two(exp2_fraction({_mm512_reduce_ps(x.raw, _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC)}), x);
#else
  // At these bounds the exponent field encodes zero and infinity.
  x = clamp(x, splat(-127), splat(128));
  const Floats integer_part = hn::Floor(x);
  const Integers exponent = hn::BitCast(i32, integer_part + splat(rounding_bias + 127));
  return exp2_fraction(x - integer_part) * hn::BitCast(f32, hn::ShiftLeft<23>(exponent));
#endif
}

/// e^x - 1 for x up to 88. Relative error 1e-8.
HWY_INLINE Floats compute_expm1(Floats x) {
  const ExpRangeReduction reduced(clamp_min(x, splat(-20)));
  const Floats r = reduced.remainder;
  const Floats fraction = hn::MulAdd(
      r * r, evaluate_polynomial(r, 0.00138825201F, 0.008366514F, 0.0416672006F, 0.166665435F, 0.49999997F), r);
  const Floats scale = make_power_of_two(hn::BitCast(i32, reduced.n + splat(rounding_bias)));
  return hn::MulAdd(scale, fraction, scale - splat(1));
}

/// Returns x * sigmoid(-t ln 2). Base 2 adds one rounding of the argument, which matters only far into the tail.
HWY_INLINE Floats apply_sigmoid_gate(Floats x, Floats t) { return x / (splat(1) + compute_exp2(t)); }

HWY_INLINE Floats compute_tanh(Floats x) {
  const Floats t = compute_expm1(clamp_max(x + x, splat(20)));
  return t / (t + splat(2));
}

/// Returns ln(x / 2^shift), for positive, finite, non-denormal x. Relative error 3e-8.
HWY_INLINE Floats compute_log_normalized(Floats x, Floats shift) {
  const Integers bits = hn::BitCast(i32, x);
  const Integers exponent = hn::ShiftRight<23>(bits - hn::BitCast(i32, splat(0.70710678F)));
  const Floats f = hn::BitCast(f32, bits - hn::ShiftLeft<23>(exponent)) - splat(1);
  const Floats tail = evaluate_polynomial(f, 0.0873475075F, -0.143074825F, 0.149179891F, -0.165705144F, 0.199620709F,
                                          -0.250017554F, 0.333339512F, -0.499999911F);
  return hn::MulAdd(hn::ConvertTo(f32, exponent) - shift, splat(0.693147181F), hn::MulAdd(f * f, tail, f));
}

HWY_INLINE Floats compute_log(Floats x) {
  const auto denormal = x < splat(0x1p-126F);
  const Floats finite =
      compute_log_normalized(hn::IfThenElse(denormal, x * splat(0x1p23F), x), hn::IfThenElseZero(denormal, splat(23)));
  const Floats positive = hn::IfThenElse(x < splat(infinity), finite, x);
  return hn::IfThenElse(x == splat(0), splat(-infinity),
                        hn::IfThenElse(x < splat(0), splat(__builtin_nanf("")), positive));
}

}  // namespace intarsia::kernels::INTARSIA_ISA
