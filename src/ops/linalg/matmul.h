#pragma once

#include "ops/elementwise/unary.h"
#include "ops/support/double_tensor.h"

namespace intarsia::ops {

/// (a, b, bias?, residual?): activation(a @ b + bias + residual), with NumPy's rules for batches and vectors.
///
/// `transpose_a` and `transpose_b` swap an operand's last two axes. The bias is [N] and requires rank(b) >= 2. The
/// residual broadcasts like an operand of Add. Integer MatMul wraps on overflow and accepts no bias, residual or
/// activation.
struct MatMul {
  static constexpr std::string_view name = "MatMul";
  bool transpose_a = false;
  bool transpose_b = false;
  std::optional<Unary> activation;

  /// Returns the shape of a @ b, before the epilogue.
  Shape infer_accumulator_shape(const Shape& a, const Shape& b) const;
  /// Returns a @ b, without the epilogue.
  DoubleTensor compute_accumulators(const DoubleTensor& a, const DoubleTensor& b) const;

  Types infer(const Inputs& inputs) const;
  void evaluate(const Inputs& inputs, Outputs outputs) const;
  Attributes attributes() const;
  bool operator==(const MatMul&) const = default;
};

}  // namespace intarsia::ops
