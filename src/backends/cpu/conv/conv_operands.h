#pragma once

#include "backends/cpu/gemm/packed_matrix.h"
#include "backends/cpu/lowering.h"
#include "backends/cpu/window_geometry.h"
#include "ops/nn/conv.h"

/// Kernel-level views of the operands of float and Quantized Conv nodes.
namespace intarsia::cpu {

/// Like `has_packable_weights`, for a 1-D or 2-D filter. The strides, dilations and pads of `window` must also be small
/// enough that the kernels' offsets cannot overflow.
bool has_packable_filter(const Node& node, const ops::Window& window);

WeightSource make_filter_source(const Shape& filter, const ops::Conv& op, const std::byte* data, const std::byte* bias);
/// Whether each filter reads one input channel, with a channel multiplier of at most `max_multiplier`.
bool is_depthwise(const Shape& filter, const ops::Conv& op, int64_t max_multiplier);
/// Returns the view of `x` for a depthwise kernel. For a channel multiplier above 1, repeats each channel and updates
/// `conv` to match.
BufferView lower_depthwise_input(TensorId x, WindowGeometry& conv, Lowering& lowering);
/// For 1-D or 2-D convolutions. A 1-D input becomes one row if `is_1d_horizontal`, and one column otherwise.
WindowGeometry make_conv_geometry(const ops::Conv& op, const Shape& x, const Shape& filter, bool is_1d_horizontal);

}  // namespace intarsia::cpu
