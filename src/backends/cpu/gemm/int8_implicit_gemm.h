#pragma once

#include "backends/cpu/gemm/int8_operands.h"
#include "backends/cpu/window_geometry.h"

namespace intarsia::cpu {

/// The packed weights of a quantized convolution or MatMul.
class PackedInt8Weights {
 public:
  virtual ~PackedInt8Weights() = default;
  /// This object must outlive the task. A residual is not supported.
  virtual Task make_task(const WindowGeometry& geometry, const WindowViews& views) const = 0;
};

/// Packs the weights of a MatMul or of any convolution for implicit GEMM. `contiguous_k` has the same constraint as in
/// `make_implicit_gemm_task`.
std::unique_ptr<PackedInt8Weights> pack_int8_implicit_gemm(const Int8GemmSource& source,
                                                           const kernels::Kernels& kernels);

}  // namespace intarsia::cpu
