#include <algorithm>

#include "base/checked_math.h"
#include "base/error.h"
#include "opencl/launches/indexing.h"
#include "opencl/ops/epilogue.h"
#include "ops/nn/conv.h"
#include "ops/nn/conv_transpose.h"

namespace intarsia::opencl {
namespace {

using Axes = std::vector<ops::WindowAxis>;

ops::Window get_window(const NodeView& node) {
  constexpr std::string_view auto_pad_names[] = {"", "same_upper", "same_lower"};
  return {node.get_ints("strides"),
          node.get_ints("dilations"),
          node.get_ints("pads_begin"),
          node.get_ints("pads_end"),
          node.get_enum<ops::AutoPad>("auto_pad", auto_pad_names),
          node.get_bool("ceil_mode")};
}

void check_window_support(const NodeView& node, const Device& device) {
  const int64_t spatial_rank = node.inputs().rank(0) - 2;
  if (spatial_rank > 3) fail(ErrorCode::unsupported, "{} spatial axes exceed the limit of 3", spatial_rank);
  check_activation_support(node, device);
}

/// The sizes of the filter of a Conv or ConvTranspose.
struct Filter {
  explicit Filter(const NodeView& node)
      : shape(node.inputs().shape(weight_input)),
        is_transposed(node.op() == "ConvTranspose"),
        group_count(node.get_int("groups", 1)),
        tap_count(checked_product(std::span(shape).subspan(2))),
        input_channels(is_transposed ? shape[0] / group_count : shape[1]),
        output_channels(is_transposed ? shape[1] : shape[0] / group_count) {}

  bool is_depthwise() const { return group_count > 1 && input_channels == 1 && output_channels == 1; }

  const Shape& shape;
  bool is_transposed;
  int64_t group_count;
  int64_t tap_count;
  int64_t input_channels;  ///< Of one group.
  int64_t output_channels;
};

WeightPacking get_filter_packing(const NodeView& node) {
  const Filter filter(node);
  if (filter.is_depthwise()) return {Layout::make_dense({filter.group_count, filter.tap_count, 1})};
  const Layout stored =
      Layout::make_dense({filter.group_count, filter.shape[0] / filter.group_count, filter.shape[1], filter.tap_count});
  return WeightPacking::make_for_gemm(
      stored.permute_axes(filter.is_transposed ? Shape{0, 2, 3, 1} : Shape{0, 1, 3, 2}));
}

Axes get_conv_axes(const NodeView& node, const Filter& filter) {
  const Shape& x = node.inputs().shape(0);
  if (!filter.is_transposed) return ops::Conv{get_window(node), filter.group_count}.resolve_axes(x, filter.shape);
  return ops::ConvTranspose{get_window(node), filter.group_count, node.get_ints("output_padding"),
                            node.get_ints("output_shape")}
      .resolve_axes(x, filter.shape);
}

Launch make_channelwise_launch(const NodeView& node, const Target& target, WindowOp op, const Axes& axes,
                               const DeviceTensor& x, const DeviceTensor& filter, const Epilogue& epilogue) {
  const int64_t channels = x.layout.shape.back();
  const int64_t vector_count = ceil_div(channels, 4);
  WindowParams params{
      .item_count = to_int32(checked_product(ops::make_window_output_shape(x.layout.shape[0], axes, vector_count))),
      .channels = to_int32(channels),
      .channel_vectors = make_divisor(vector_count),
      .activation = epilogue.activation.arguments,
      .window = make_window(axes, x.layout),
      .counted_end = {1, 1, 1}};
  const bool counts_padding = node.get_bool("count_include_pad");
  for (size_t i = 0; i < axes.size(); ++i) {
    const ops::WindowAxis& axis = axes[axes.size() - 1 - i];
    params.counted_begin[i] = to_int32(counts_padding ? -axis.pad_begin : 0);
    params.counted_end[i] = to_int32(axis.input + (counts_padding ? axis.pad_end : 0));
  }
  const bool is_aligned = channels % 4 == 0;
  const bool is_unrolled = is_aligned && axes.size() == 2 && axes[0].kernel == axes[1].kernel && axes[0].kernel <= 7;

  Launch launch = target.make_launch(KernelFile::channelwise, "channelwise", params.item_count);
  launch.define("FLOAT16", target.real_type == element_float16);
  launch.define("ALIGNED", is_aligned);
  launch.define("WINDOW_OP", op);
  launch.define("WINDOW_RANK", std::max<int>(axes.size(), 2));
  launch.define("TRANSPOSED", node.op() == "ConvTranspose");
  launch.define("KERNEL_SIZE", is_unrolled ? axes[0].kernel : 0);
  epilogue.activation.define_activation(launch);
  launch.set_params(params);
  launch.inputs = {x, filter, epilogue.bias, epilogue.residual};
  launch.output = epilogue.y;
  return launch;
}

void lower_conv(const NodeView& node, Lowering& lowering) {
  const Target& target = lowering.get_target();
  const Filter filter(node);
  const Axes axes = get_conv_axes(node, filter);
  const Shape shape =
      ops::make_window_output_shape(node.inputs().shape(0)[0], axes, filter.group_count * filter.output_channels);
  const DeviceTensor x =
      filter.is_depthwise() ? lowering.get_dense_input(0) : get_gemm_input(lowering, filter.input_channels);
  const DeviceTensor weights = lowering.get_packed_weights();
  lower_with_epilogue(node, lowering, shape, [&](const Epilogue& epilogue) {
    if (filter.is_depthwise()) {
      return make_channelwise_launch(node, target, window_depthwise_conv, axes, x, weights, epilogue);
    }
    return Gemm::make_conv(target, x, weights, filter.output_channels, axes, filter.is_transposed)
        .make_launch(epilogue);
  });
}

void lower_pool(const NodeView& node, Lowering& lowering) {
  const Axes axes = get_window(node).resolve(ops::get_spatial_dims(node.inputs().shape(0)), node.get_ints("kernel"));
  const WindowOp op = node.op() == "MaxPool" ? window_max_pool : window_average_pool;
  lowering.add_launch(make_channelwise_launch(node, lowering.get_target(), op, axes, lowering.get_dense_input(0), {},
                                              {.y = lowering.allocate_output()}));
}

}  // namespace

void register_conv_and_pool(OpRegistry& registry) {
  for (const char* op : {"Conv", "ConvTranspose"}) {
    registry.add(
        op, {.lower = lower_conv, .check_support = check_window_support, .get_weight_packing = get_filter_packing});
  }
  for (const char* op : {"MaxPool", "AveragePool"}) {
    registry.add(op, {.lower = lower_pool, .check_support = check_window_support});
  }
}

}  // namespace intarsia::opencl
