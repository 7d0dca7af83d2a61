#pragma once

#include "opencl/launches/expression.h"
#include "opencl/launches/gemm_config.h"
#include "ops/support/window.h"

namespace intarsia::opencl {

/// What follows the accumulation: y = activation(accumulators + bias + residual). The tensors are dense and aligned.
struct Epilogue {
  DeviceTensor bias;
  DeviceTensor residual;
  UnaryFunction activation;
  DeviceTensor y;
};

/// A MatMul or a convolution, as a GEMM. B is packed by WeightPacking::make_for_gemm.
class Gemm {
 public:
  /// `a` is [batches..., m, k]. Its batch dimensions broadcast with those of `b`.
  static Gemm make_matmul(const Target& target, DeviceTensor a, DeviceTensor b, int64_t n);
  /// `x` is channels-last. `b` has one batch, of `n` output channels, for each group.
  static Gemm make_conv(const Target& target, DeviceTensor x, DeviceTensor b, int64_t n,
                        std::span<const ops::WindowAxis> axes, bool is_transposed);

  const GemmProblem& get_problem() const { return problem_; }
  Launch make_launch(const Epilogue& epilogue, const GemmConfig& config) const;
  Launch make_launch(const Epilogue& epilogue) const {
    return make_launch(epilogue, select_gemm_config(target_, problem_));
  }

 private:
  Gemm(const Target& target, DeviceTensor a, DeviceTensor b);
  void set_batches(const Layout& a_batches, const Layout& b_batches);

  const Target& target_;
  DeviceTensor a_;
  DeviceTensor b_;
  GemmProblem problem_;
  GemmParams params_{};
  bool is_transposed_ = false;
};

/// Whether the GEMM loads whole vectors of `a`, whose last dimension holds groups of `channels`. Otherwise it gathers
/// single elements.
bool has_vector_loads(const Target& target, const DeviceTensor& a, int64_t channels);

}  // namespace intarsia::opencl
