#pragma once

#include "ops/support/double_tensor.h"
#include "ops/support/window.h"

namespace intarsia::ops {

enum class PoolKind { max, average, lp };

/// Reduces each window of x, which is channels last. Padding is excluded, except from an average's divisor if
/// `count_include_pad`. Global pooling is represented as a Reduce.
struct Pool {
  PoolKind kind = PoolKind::max;
  std::vector<int64_t> kernel;
  Window window;
  bool count_include_pad = false;
  int64_t p = 2;

  std::vector<WindowAxis> resolve_axes(const Shape& x) const;
  Shape infer_output_shape(const Shape& x) const;
  /// An average is one division of an exact sum, which preserves rounding ties for integer inputs.
  DoubleTensor apply(const DoubleTensor& x) const;

  std::string_view name() const;
  Types infer(const Inputs& inputs) const;
  void evaluate(const Inputs& inputs, Outputs outputs) const;
  Attributes attributes() const;
  bool operator==(const Pool&) const = default;
};

}  // namespace intarsia::ops
