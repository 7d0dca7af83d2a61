#include "backends/cpu/conv/conv_operands.h"

#include "backends/cpu/gemm/matmul_operands.h"

namespace intarsia::cpu {

bool has_packable_filter(const Node& node, const ops::Window& window) {
  if (!has_packable_weights(node, 4)) return false;
  const auto kernel = std::span(node.inputs[1]->type.shape).subspan(2);
  constexpr double max_window_area = 0x1p24;
  double window_area = 1;
  for (const ops::WindowAxis& axis : window.get_explicit_axes(Shape(kernel.size(), free_dim), kernel)) {
    window_area *= static_cast<double>(axis.stride + axis.span() + axis.pad_begin + axis.pad_end);
  }
  return window_area <= max_window_area;
}

WeightSource make_filter_source(const Shape& filter, const ops::Conv& op, const std::byte* data,
                                const std::byte* bias) {
  const int64_t taps = filter[2] * (filter.size() == 4 ? filter[3] : 1);
  const bool are_taps_contiguous = op.groups == 1 && (op.window.dilations.empty() || op.window.dilations.back() == 1);
  return {.data = data,
          .k = filter[1] * taps,
          .n = filter[0],
          .n_stride = filter[1] * taps,
          .taps = taps,
          .groups = op.groups,
          .contiguous_k = filter[1] * (are_taps_contiguous ? filter.back() : 1),
          .bias = bias};
}

bool is_depthwise(const Shape& filter, const ops::Conv& op, int64_t max_multiplier) {
  return op.groups > 1 && filter[1] == 1 && filter[0] / op.groups <= max_multiplier;
}

BufferView lower_depthwise_input(TensorId x, WindowGeometry& conv, Lowering& lowering) {
  BufferView input = lowering.input(x, conv.input_shape());
  if (conv.output_channels == conv.input_channels) return input;
  input.layout.shape.push_back(conv.output_channels / conv.input_channels);
  input.layout.strides.push_back(0);
  conv.groups = conv.input_channels = conv.output_channels;
  return lowering.ensure_layout(input, conv.input_shape());
}

WindowGeometry make_conv_geometry(const ops::Conv& op, const Shape& x, const Shape& filter, bool is_1d_horizontal) {
  WindowGeometry conv = WindowGeometry::from_window(x, op.resolve_axes(x, filter), filter[0], op.groups);
  const ops::WindowAxis& axis = is_1d_horizontal ? conv.width : conv.height;
  const bool is_flat = axis.input == 1 && axis.output == 1 && axis.kernel == 1 && axis.pad_begin == 0;
  if (is_flat) std::swap(conv.height, conv.width);
  return conv;
}

}  // namespace intarsia::cpu
