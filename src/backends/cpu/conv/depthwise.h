#pragma once

#include "backends/cpu/activation.h"
#include "backends/cpu/gemm/packed_matrix.h"
#include "backends/cpu/window_geometry.h"

namespace intarsia::cpu {

/// Per-channel filters packed as [channel vector][tap][lane], and the bias.
struct DepthwiseWeights {
  DepthwiseWeights(const WeightSource& source, const kernels::Kernels& kernels);

  PackedBytes taps;
  AlignedBuffer bias;
};

/// `weights` and `activation` must outlive the task.
Task make_depthwise_task(const WindowGeometry& geometry, const WindowViews& views, const DepthwiseWeights& weights,
                         const Activation& activation, const kernels::Kernels& kernels);

}  // namespace intarsia::cpu
