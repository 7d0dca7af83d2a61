#pragma once

#include "ir/op.h"

namespace intarsia::ops {

enum class UnaryKind {
  abs,
  neg,
  sign,
  floor,
  ceil,
  round,
  reciprocal,
  sqrt,
  rsqrt,
  exp,
  log,
  erf,
  sin,
  cos,
  tan,
  asin,
  acos,
  atan,
  sinh,
  cosh,
  tanh,
  asinh,
  acosh,
  atanh,
  clip,              ///< min(max(x, alpha), beta), propagating NaN. Relu is a clip to [0, infinity].
  leaky_relu,        ///< x < 0 ? alpha * x : x
  thresholded_relu,  ///< x > alpha ? x : 0
  elu,               ///< beta * (x > 0 ? x : alpha * (exp(x) - 1)), which is also Selu
  celu,              ///< x > 0 ? x : alpha * (exp(x / alpha) - 1)
  shrink,            ///< x < -alpha ? x + beta : x > alpha ? x - beta : 0
  sigmoid,
  hard_sigmoid,  ///< clip(alpha * x + beta, 0, 1)
  hard_swish,    ///< x * clip(alpha * x + beta, 0, 1)
  silu,          ///< x * sigmoid(alpha * x)
  gelu,
  gelu_tanh,
  softplus,
  softsign,
  mish,
  logical_not,
  bitwise_not,
  is_nan,
  is_inf,  ///< Detects -infinity if alpha != 0, and +infinity if beta != 0.
};

/// An elementwise operator on one tensor.
struct Unary {
  UnaryKind kind = UnaryKind::abs;
  double alpha = 0;
  double beta = 0;

  static Unary relu() { return {UnaryKind::clip, 0, __builtin_inf()}; }

  /// Computes one element, in double precision.
  double operator()(double x) const;

  std::string_view name() const;
  Types infer_unranked(const Inputs& inputs) const;
  Types infer(const Inputs& inputs) const;
  void evaluate(const Inputs& inputs, Outputs outputs) const;
  Attributes attributes() const;
  bool operator==(const Unary&) const = default;
};

}  // namespace intarsia::ops
