#pragma once

#include "ir/op.h"

namespace intarsia::ops {

enum class BinaryKind {
  add,
  sub,
  mul,
  div,  ///< Integer division truncates toward zero.
  floor_div,
  mod,   ///< The result has the sign of the divisor.
  fmod,  ///< The result has the sign of the dividend.
  pow,   ///< The exponent may have a different dtype.
  min,
  max,
  prelu,  ///< a < 0 ? a * b : a
  atan2,
  equal,
  less,
  less_equal,
  greater,
  greater_equal,
  logical_and,
  logical_or,
  logical_xor,
  bitwise_and,
  bitwise_or,
  bitwise_xor,
  shift_left,
  shift_right,
};

/// An elementwise operator on two tensors of the same dtype, with broadcasting.
struct Binary {
  BinaryKind kind = BinaryKind::add;

  /// Computes one element: result[k] = op(a[i], b[j]).
  void apply(ConstTensorRef a, int64_t i, ConstTensorRef b, int64_t j, TensorRef result, int64_t k) const;

  std::string_view name() const;
  Types infer(const Inputs& inputs) const;
  Types infer_unranked(const Inputs& inputs) const;
  void evaluate(const Inputs& inputs, Outputs outputs) const;
  bool operator==(const Binary&) const = default;
};

}  // namespace intarsia::ops
