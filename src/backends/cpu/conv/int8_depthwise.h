#pragma once

#include "backends/cpu/gemm/int8_implicit_gemm.h"

namespace intarsia::cpu {

/// Packs one filter per channel, with at most `Int8Epilogue::wide_block_k` taps. Only the kernel size, stride and
/// dilation of `height` and `width` are used.
std::unique_ptr<PackedInt8Weights> pack_int8_depthwise(const Int8GemmSource& source, const ops::WindowAxis& height,
                                                       const ops::WindowAxis& width, const kernels::Kernels& kernels);

}  // namespace intarsia::cpu
