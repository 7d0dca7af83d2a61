#include "kernels/elementwise/elementwise.h"
#include "kernels/simd/vector_math.h"

namespace intarsia::kernels::INTARSIA_ISA {
namespace f32_elementwise {
namespace {

struct Constants {
  Floats alpha;
  Floats beta;
};

template <Floats (*Function)(Floats, const Constants&)>
HWY_FLATTEN void apply_unary(const std::byte* a, const std::byte* /*b*/, const std::byte* /*c*/, std::byte* result,
                             int64_t count, const ElementwiseParams& parameters) {
  const Constants constants{splat(parameters.alpha), splat(parameters.beta)};
  const int64_t vector_end = count / lanes * lanes;
  const int64_t stride = parameters.stride;
  for (int64_t row = 0, rows = parameters.rows; row < rows; ++row) {
    const float* x = reinterpret_cast<const float*>(a) + row * stride;
    float* y = reinterpret_cast<float*>(result) + row * stride;
    for (int64_t i = 0; i < vector_end; i += lanes) store(Function(load(x + i), constants), y + i);
    if (vector_end == count) continue;
    const LaneMask mask(count - vector_end);
    mask.store(Function(mask.load(x + vector_end), constants), y + vector_end);
  }
}

template <Floats (*Function)(Floats, Floats), bool ScalarA, bool ScalarB>
HWY_INLINE void apply_binary_loop(const float* a, const float* b, float* y, int64_t count) {
  const Floats first_a = splat(*a);
  const Floats first_b = splat(*b);
  int64_t i = 0;
  const auto process_vector = [&](int64_t offset) {
    store(Function(ScalarA ? first_a : load(a + offset), ScalarB ? first_b : load(b + offset)), y + offset);
  };
  for (; i + 2 * lanes <= count; i += 2 * lanes) {
    process_vector(i);
    process_vector(i + lanes);
  }
  if (i + lanes <= count) {
    process_vector(i);
    i += lanes;
  }
  if (i == count) return;
  const LaneMask mask(count - i);
  mask.store(Function(ScalarA ? first_a : mask.load(a + i), ScalarB ? first_b : mask.load(b + i)), y + i);
}

template <Floats (*Function)(Floats, Floats)>
HWY_FLATTEN void apply_binary(const std::byte* a, const std::byte* b, const std::byte* /*c*/, std::byte* result,
                              int64_t count, const ElementwiseParams& parameters) {
  const auto* lhs = reinterpret_cast<const float*>(a);
  const auto* rhs = reinterpret_cast<const float*>(b);
  auto* y = reinterpret_cast<float*>(result);
  switch (parameters.scalar_mask) {
    case 0: return apply_binary_loop<Function, false, false>(lhs, rhs, y, count);
    case 1: return apply_binary_loop<Function, true, false>(lhs, rhs, y, count);
    case 2: return apply_binary_loop<Function, false, true>(lhs, rhs, y, count);
    default: return apply_binary_loop<Function, true, true>(lhs, rhs, y, count);
  }
}

// Every function receives the constants; most ignore them.
#define INTARSIA_UNARY(name) Floats name(Floats x, [[maybe_unused]] const Constants& constants)

INTARSIA_UNARY(abs) { return hn::Abs(x); }
INTARSIA_UNARY(neg) { return hn::Neg(x); }
INTARSIA_UNARY(sign) { return hn::IfThenElse(hn::Abs(x) > splat(0), hn::CopySignToAbs(splat(1), x), x); }
INTARSIA_UNARY(floor) { return hn::Floor(x); }
INTARSIA_UNARY(ceil) { return hn::Ceil(x); }
INTARSIA_UNARY(round) { return hn::Round(x); }
INTARSIA_UNARY(reciprocal) { return splat(1) / x; }
INTARSIA_UNARY(sqrt) { return hn::Sqrt(x); }
INTARSIA_UNARY(rsqrt) { return splat(1) / hn::Sqrt(x); }
INTARSIA_UNARY(exp) { return compute_exp(x); }
INTARSIA_UNARY(log) { return compute_log(x); }
INTARSIA_UNARY(square) { return x * x; }
INTARSIA_UNARY(cube) { return x * x * x; }
INTARSIA_UNARY(pow_half) { return hn::IfThenElse(x == splat(-infinity), splat(infinity), hn::Abs(hn::Sqrt(x))); }
INTARSIA_UNARY(fractional_power) {
  return compute_exp(constants.alpha * compute_log(hn::IfThenElse(x == splat(-infinity), splat(infinity), x)));
}

// Approximates 1 - erf(x) as the exponential of a polynomial. Relative error 4e-8.
INTARSIA_UNARY(erf) {
  const Floats magnitude = clamp_max(hn::Abs(x), splat(4));
  const Floats slope = evaluate_polynomial(magnitude, -4.07080661e-05F, 0.000381001446F, -0.0012517483F,
                                           -0.000205714401F, 0.0193217155F, -0.102814414F, -0.636616468F, -1.12837923F);
  return hn::CopySign(compute_expm1(magnitude * slope), x);
}

// Approximates the normal distribution's tail as the exponential of a polynomial, with absolute error 1e-8. The
// polynomial keeps decreasing beyond the fitted range.
INTARSIA_UNARY(gelu) {
  const Floats tail = compute_exp2(
      evaluate_polynomial(clamp_max(hn::Abs(x), splat(16)), -2.83368968e-06F, 3.93653427e-05F, -0.000186131409F,
                          -0.000137032912F, 0.00706352107F, -0.0524962321F, -0.45920819F, -1.15110517F, -1.0F));
  return x * hn::IfThenElse(x < splat(0), tail, splat(1) - tail);
}

/// sin(x + QuarterTurns * pi / 2), by Cody-Waite reduction. The products with the first three parts of pi / 2 are exact
/// for |x| <= `limit`.
template <int QuarterTurns>
INTARSIA_UNARY(sine) {
  constexpr float limit = 8192;
  const Floats biased = hn::MulAdd(x, splat(0.636619772F), splat(rounding_bias));
  const Floats n = biased - splat(rounding_bias);
  Floats r = hn::NegMulAdd(n, splat(0x1.fb4p-12F), hn::NegMulAdd(n, splat(0x1.92p0F), x));
  r = hn::NegMulAdd(n, splat(0x1.68c234p-39F), hn::NegMulAdd(n, splat(0x1.444p-24F), r));
  const Floats s = r * r;
  const Floats odd = hn::MulAdd(r * s, evaluate_polynomial(s, -0.000195069413F, 0.00833209977F, -0.166666538F), r);
  const Floats even = evaluate_polynomial(s, 2.43727336e-05F, -0.00138865656F, 0.0416666158F, -0.5F, 1.0F);
  const Integers quadrant = hn::BitCast(i32, biased) + hn::Set(i32, QuarterTurns);
  const Floats magnitude = hn::IfThenElse(hn::RebindMask(f32, hn::TestBit(quadrant, hn::Set(i32, 1))), even, odd);
  const Floats fast_result = hn::Xor(magnitude, hn::BitCast(f32, hn::ShiftLeft<30>(quadrant & hn::Set(i32, 2))));

  const auto is_large = hn::Abs(x) > splat(limit);
  if (HWY_LIKELY(hn::AllFalse(f32, is_large))) return fast_result;
  float values[lanes];
  store(x, values);
  for (float& value : values) value = QuarterTurns == 0 ? __builtin_sinf(value) : __builtin_cosf(value);
  return hn::IfThenElse(is_large, load(values), fast_result);
}

INTARSIA_UNARY(tanh) { return compute_tanh(x); }
INTARSIA_UNARY(clip) { return clamp(x, constants.alpha, constants.beta); }
INTARSIA_UNARY(leaky_relu) { return hn::IfThenElse(x < splat(0), constants.alpha * x, x); }
INTARSIA_UNARY(thresholded_relu) { return hn::IfThenElseZero(x > constants.alpha, x); }
INTARSIA_UNARY(elu) { return constants.beta * hn::IfThenElse(x > splat(0), x, constants.alpha * compute_expm1(x)); }
INTARSIA_UNARY(celu) { return hn::IfThenElse(x > splat(0), x, constants.alpha * compute_expm1(x / constants.alpha)); }

INTARSIA_UNARY(sigmoid) { return splat(1) / (splat(1) + compute_exp(hn::Neg(x))); }

INTARSIA_UNARY(silu) { return apply_sigmoid_gate(x, x * (constants.alpha * splat(-log2_e))); }
INTARSIA_UNARY(gelu_tanh) {
  constexpr float slope = -2 * 0.797884561F * log2_e;
  return apply_sigmoid_gate(x, x * evaluate_polynomial(x * x, slope * 0.044715F, slope));
}

INTARSIA_UNARY(hard_sigmoid) { return clamp(hn::MulAdd(constants.alpha, x, constants.beta), splat(0), splat(1)); }
INTARSIA_UNARY(hard_swish) { return x * hard_sigmoid(x, constants); }

INTARSIA_UNARY(softplus) {
  const Floats exp_term = compute_exp(hn::Neg(hn::Abs(x)));
  const Floats sum = splat(1) + exp_term;
  const Floats rounding_error = exp_term - (sum - splat(1));
  return clamp_min(x, splat(0)) + (compute_log_normalized(sum, splat(0)) + rounding_error / sum);
}
INTARSIA_UNARY(softsign) { return x / (splat(1) + hn::Abs(x)); }
INTARSIA_UNARY(mish) {
  const Floats e = compute_exp(clamp_max(x, splat(20)));
  const Floats n = e * (e + splat(2));
  return x * (n / (n + splat(2)));
}

#undef INTARSIA_UNARY

Floats add(Floats a, Floats b) { return a + b; }
Floats sub(Floats a, Floats b) { return a - b; }
Floats mul(Floats a, Floats b) { return a * b; }
Floats div(Floats a, Floats b) { return a / b; }
Floats prelu(Floats a, Floats b) { return hn::IfThenElse(a < splat(0), a * b, a); }

constexpr F32ElementwiseKernels kernel_table = {
    .abs = apply_unary<abs>,
    .neg = apply_unary<neg>,
    .sign = apply_unary<sign>,
    .floor = apply_unary<floor>,
    .ceil = apply_unary<ceil>,
    .round = apply_unary<round>,
    .reciprocal = apply_unary<reciprocal>,
    .sqrt = apply_unary<sqrt>,
    .rsqrt = apply_unary<rsqrt>,
    .exp = apply_unary<exp>,
    .log = apply_unary<log>,
    .erf = apply_unary<erf>,
    .sin = apply_unary<sine<0>>,
    .cos = apply_unary<sine<1>>,
    .tanh = apply_unary<tanh>,
    .clip = apply_unary<clip>,
    .leaky_relu = apply_unary<leaky_relu>,
    .thresholded_relu = apply_unary<thresholded_relu>,
    .elu = apply_unary<elu>,
    .celu = apply_unary<celu>,
    .sigmoid = apply_unary<sigmoid>,
    .hard_sigmoid = apply_unary<hard_sigmoid>,
    .hard_swish = apply_unary<hard_swish>,
    .silu = apply_unary<silu>,
    .gelu = apply_unary<gelu>,
    .gelu_tanh = apply_unary<gelu_tanh>,
    .softplus = apply_unary<softplus>,
    .softsign = apply_unary<softsign>,
    .mish = apply_unary<mish>,
    .square = apply_unary<square>,
    .cube = apply_unary<cube>,
    .pow_half = apply_unary<pow_half>,
    .fractional_power = apply_unary<fractional_power>,
    .add = apply_binary<add>,
    .sub = apply_binary<sub>,
    .mul = apply_binary<mul>,
    .div = apply_binary<div>,
    .min = apply_binary<min_propagate_nan>,
    .max = apply_binary<max_propagate_nan>,
    .prelu = apply_binary<prelu>,
};

}  // namespace
}  // namespace f32_elementwise

extern constinit const F32ElementwiseKernels f32_elementwise_kernels = f32_elementwise::kernel_table;

}  // namespace intarsia::kernels::INTARSIA_ISA
