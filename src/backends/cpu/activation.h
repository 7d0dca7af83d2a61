#pragma once

#include "kernels/clamp.h"
#include "kernels/dispatch.h"
#include "kernels/elementwise/elementwise.h"
#include "ops/elementwise/unary.h"

namespace intarsia::cpu {

/// A fused activation. A clip is applied in the kernel's registers. Any other function is a post-op, applied to each
/// output block right after the kernel writes it.
class Activation {
 public:
  Activation(const std::optional<ops::Unary>& unary, const kernels::Kernels& kernels);

  kernels::ClampRange clamp_range() const { return clamp_range_; }
  /// Whether `apply_post_op` has any effect.
  bool has_post_op() const { return function_.has_value(); }
  /// Applies the activation in place, unless `clamp_range` already covers it.
  void apply_post_op(float* block, int64_t rows, int64_t columns, int64_t stride) const;

 private:
  kernels::ClampRange clamp_range_;
  std::optional<ops::Unary> function_;
  kernels::ElementwiseFn kernel_fn_ = nullptr;  // Null if the function has no vectorized kernel.
  kernels::ElementwiseParams parameters_;
};

}  // namespace intarsia::cpu
