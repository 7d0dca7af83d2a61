#pragma once

#include "backends/cpu/activation.h"
#include "backends/cpu/gemm/packed_matrix.h"
#include "backends/cpu/window_geometry.h"

namespace intarsia::cpu {

/// Runs any convolution, or a MatMul with constant weights, as an implicit GEMM. `weights` and `activation` must
/// outlive the task. `weights.contiguous_k()` must cover one tap, or the adjacent taps along the last axis whose kernel
/// size exceeds 1.
Task make_implicit_gemm_task(const WindowGeometry& geometry, const WindowViews& views, const PackedMatrix& weights,
                             const Activation& activation, const kernels::Kernels& kernels);

}  // namespace intarsia::cpu
