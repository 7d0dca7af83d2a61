#pragma once

#include <cstddef>
#include <cstdint>

#include "intarsia/types.h"

/// Elementwise kernels on one, two or three contiguous arrays. An element's result never depends on its index.
namespace intarsia::kernels {

struct ElementwiseParams {
  float alpha = 0;
  float beta = 0;
  int64_t low = 0;
  int64_t high = 0;
  int32_t zero_point = 0;
  /// Dequantization parameters of the operands of a quantized Add.
  float operand_scales[2] = {};
  int32_t operand_zero_points[2] = {};
  /// For binary and ternary kernels: bit i is set if operand i is a broadcast scalar.
  uint32_t scalar_mask = 0;
  /// A unary float kernel processes `rows` rows, `stride` elements apart in both the input and the output.
  int64_t rows = 1;
  int64_t stride = 0;
};

/// Unused operands are ignored. `result` may exactly alias an operand with the same element size.
using ElementwiseFn = void (*)(const std::byte* a, const std::byte* b, const std::byte* c, std::byte* result,
                               int64_t count, const ElementwiseParams& parameters);

/// Float kernels, accurate to a few ULP. `alpha` and `beta` are as in ops::UnaryKind.
struct F32ElementwiseKernels {
  ElementwiseFn abs, neg, sign, floor, ceil, round, reciprocal, sqrt, rsqrt, exp, log, erf, sin, cos, tanh;
  ElementwiseFn clip, leaky_relu, thresholded_relu, elu, celu, sigmoid, hard_sigmoid, hard_swish, silu, gelu, gelu_tanh;
  ElementwiseFn softplus, softsign, mish;
  ElementwiseFn square, cube, pow_half;
  /// x^alpha for non-integer alpha, with an additional error of about |alpha ln x| ULP.
  ElementwiseFn fractional_power;
  ElementwiseFn add, sub, mul, div, min, max, prelu;
};

/// Bit-exact with the reference quantization operators; `alpha` is the scale. Each selector returns null for an
/// unsupported type.
struct QuantizationKernels {
  /// Saturates to [low, high]. `low`, `high` and `zero_point` must be below 2^22 in magnitude.
  ElementwiseFn (*select_quantize)(DataType output_type);
  /// Like `select_quantize`, but multiplies by `alpha` instead of dividing, as ops::Requantization does.
  ElementwiseFn (*select_requantize)(DataType output_type);
  ElementwiseFn (*select_dequantize)(DataType input_type);
  /// Fused Dequantize, Add and Quantize, with all three tensors of type `dtype`. Neither operand may be a scalar.
  ElementwiseFn (*select_add)(DataType dtype);
  /// Operand `b` is the whole lookup table. Operand `a` must not be a scalar.
  ElementwiseFn (*select_lookup)(size_t index_size, size_t entry_size);
};

/// Kernels for one element type; unsupported ones are null. Booleans are bytes, and any nonzero value is true.
struct TypedElementwiseKernels {
  ElementwiseFn equal, less, less_equal, where;
  /// Integer overflow wraps, `clip` clamps to [low, high], and divisors must be positive.
  ElementwiseFn add, sub, mul, div, mod, min, max, abs, neg, clip;
  ElementwiseFn logical_not, logical_and, logical_or, logical_xor;
  ElementwiseFn is_nan, pow, atan2;
  ElementwiseFn (*select_cast)(DataType output_type);
};

struct TypedElementwiseRegistry {
  const TypedElementwiseKernels& (*get_kernels)(DataType dtype);
};

}  // namespace intarsia::kernels
