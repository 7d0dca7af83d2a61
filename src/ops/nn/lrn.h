#pragma once

#include "ops/support/op_builder.h"

namespace intarsia::ops {

/// Local response normalization (LRN): x / (bias + alpha * m) ^ beta, where m is the mean square over a zero-padded
/// window of `size` elements along an axis. It is emitted as a decomposition and has no IR operator.
struct LocalResponseNorm {
  int64_t size = 1;
  double alpha = 1;
  double beta = 1;
  double bias = 1;

  Value* emit(OpBuilder& builder, Value* x, int64_t axis) const;
};

}  // namespace intarsia::ops
