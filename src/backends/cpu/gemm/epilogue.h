#pragma once

#include "backends/cpu/activation.h"
#include "backends/cpu/lowering.h"
#include "base/function_ref.h"

namespace intarsia::cpu {

/// Callback that adds the node's GEMM or convolution task, given its optional residual, output and activation.
using AddGemmTask = FunctionRef<void(const std::optional<BufferView>& residual, const BufferView& output,
                                     const Activation& activation)>;

/// The residual (input 3) and activation of a Conv or MatMul.
class Epilogue {
 public:
  Epilogue(const std::optional<ops::Unary>& activation, const kernels::Kernels& kernels)
      : unary_(activation), activation_(activation, kernels), no_activation_(std::nullopt, kernels) {}

  /// Binds the residual and the output as views of shape `row_shape`, and calls `add_gemm_task`. `gemm_shape` is the
  /// shape of the result before it is broadcast with the residual.
  void lower(const ShapedNode& node, const Shape& gemm_shape, const Shape& row_shape, Lowering& lowering,
             AddGemmTask add_gemm_task) const;

 private:
  void lower_unfused(const ShapedNode& node, const Shape& gemm_shape, const Shape& row_shape, Lowering& lowering,
                     AddGemmTask add_gemm_task) const;

  std::optional<ops::Unary> unary_;
  Activation activation_;
  Activation no_activation_;
};

}  // namespace intarsia::cpu
