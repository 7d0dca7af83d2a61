#include <algorithm>

#include "import/tflite/converter_registry.h"
#include "import/tflite/custom_options.h"
#include "ops/nn/conv.h"
#include "ops/nn/conv_transpose.h"
#include "ops/nn/pool.h"
#include "ops/shape/slice.h"
#include "ops/vision/resize.h"

namespace intarsia::tflite {
namespace {

ops::Window make_window(schema::Padding padding, Integers strides, Integers dilations = {}) {
  INTARSIA_REQUIRE(padding == schema::Padding::SAME || padding == schema::Padding::VALID, "padding {} is unknown",
                   static_cast<int>(padding));
  return {.strides = std::move(strides),
          .dilations = std::move(dilations),
          .auto_pad = padding == schema::Padding::SAME ? ops::AutoPad::same_upper : ops::AutoPad::none};
}

template <typename Options>
ops::Window make_window_2d(const Options& options) {
  Integers dilations;
  if constexpr (requires { options.dilation_h(); }) dilations = {options.dilation_h(), options.dilation_w()};
  return make_window(options.padding(), {options.stride_h(), options.stride_w()}, dilations);
}

ops::Window make_window_3d(const schema::Conv3DOptions& options) {
  return make_window(options.padding(), {options.stride_d(), options.stride_h(), options.stride_w()},
                     {options.dilation_d(), options.dilation_h(), options.dilation_w()});
}

/// Returns input 1 in the IR's filter layout. Transposing before dequantization keeps it a quantized constant.
Value* transpose_filter(NodeContext& node, Integers permutation) {
  return node.dequantize(node.transpose(node.input(1), std::move(permutation)));
}

/// TFLite has no group attribute; the group count is derived from the shapes.
Values emit_conv(NodeContext& node, ops::Window window, Integers filter_order, schema::Activation activation) {
  Value* x = node.dequantized_input(0);
  Value* filter = transpose_filter(node, std::move(filter_order));
  const Shape declared_shape = to_vector(node.input_tensor(0).shape());
  int64_t channels = x->type.shape.empty() ? free_dim : x->type.shape.back();
  if (channels == free_dim && !declared_shape.empty()) channels = declared_shape.back();
  const int64_t groups = filter->type.shape[1] > 0 ? std::max<int64_t>(channels / filter->type.shape[1], 1) : 1;
  return {node.apply_activation(
      node.emit(ops::Conv{std::move(window), groups}, {x, filter, node.dequantize_bias(2, 0, 1)}), activation)};
}

Values convert_conv(NodeContext& node) {
  const auto& options = node.options<schema::Conv2DOptions>();
  return emit_conv(node, make_window_2d(options), {0, 3, 1, 2}, options.activation());
}

Values convert_depthwise_conv(NodeContext& node) {
  const auto& options = node.options<schema::DepthwiseConv2DOptions>();
  return emit_conv(node, make_window_2d(options), {3, 0, 1, 2}, options.activation());
}

Values convert_conv_3d(NodeContext& node) {
  const auto& options = node.options<schema::Conv3DOptions>();
  return emit_conv(node, make_window_3d(options), {4, 3, 0, 1, 2}, options.activation());
}

/// Returns the output's spatial dimensions if they are static in the file, otherwise an empty vector.
Integers get_static_output_dims(const NodeContext& node, const Value* x) {
  const Shape declared = node.output_type(0).shape;
  if (!x->type.has_rank || declared.size() != x->type.shape.size()) return {};
  const auto output_dims = ops::get_spatial_dims(declared);
  if (compute_dim_product(output_dims) == free_dim ||
      compute_dim_product(ops::get_spatial_dims(x->type.shape)) == free_dim)
    return {};
  return {output_dims.begin(), output_dims.end()};
}

/// Inputs: (output_shape, filter, x, bias?). The padding is derived from output_shape, with the smaller half first.
Value* emit_conv_transpose(NodeContext& node, ops::Window window, Integers filter_order) {
  const int64_t rank = std::ssize(filter_order);
  const Values inputs{node.dequantized_input(2), transpose_filter(node, std::move(filter_order)),
                      node.dequantize_bias(3, 2, 1)};
  Value* output_dims = node.slice(node.int64_vector_input(0), 0, 1, rank - 1);
  // A non-constant output_shape is usually dynamic only in the batch dimension.
  const bool has_signature = get_size(node.scope().tensor(node.output_index(0)).shape_signature()) > 0;
  ops::ConvTranspose op{.window = std::move(window)};
  op.output_shape = output_dims->constant ? output_dims->constant->ref().to_int64s()
                    : has_signature       ? get_static_output_dims(node, inputs[0])
                                          : Integers{};
  op.window.auto_pad = op.output_shape.empty() ? ops::AutoPad::none : ops::AutoPad::same_upper;
  if (!op.output_shape.empty()) return node.emit(op, inputs);

  // Otherwise, compute an oversized output with no padding and crop it.
  Integers axes;
  for (int64_t axis = 1; axis < rank - 1; ++axis) axes.push_back(axis);
  op.output_padding = op.window.strides;
  Value* uncropped = node.emit(op, inputs);
  Value* unpadded_dims = node.shape_of(uncropped, 1, rank - 1);
  unpadded_dims = node.sub(unpadded_dims, node.indices(op.output_padding));
  Value* excess = node.binary(BinaryKind::max, node.sub(unpadded_dims, output_dims), node.index(0));
  Value* starts = node.div(excess, node.index(2));
  return node.emit(ops::Slice{}, {uncropped, starts, node.add(starts, output_dims), node.indices(axes)});
}

Values convert_transpose_conv(NodeContext& node) {
  const auto& options = node.options<schema::TransposeConvOptions>();
  return {
      node.apply_activation(emit_conv_transpose(node, make_window_2d(options), {3, 0, 1, 2}), options.activation())};
}

Values convert_conv_3d_transpose(NodeContext& node) {
  const auto& options = node.options<schema::Conv3DOptions>();
  return {
      node.apply_activation(emit_conv_transpose(node, make_window_3d(options), {4, 3, 0, 1, 2}), options.activation())};
}

/// MediaPipe's operator: (x, filter, bias). Its options are a C struct.
Values convert_transpose_conv_with_bias(NodeContext& node) {
  struct {
    int32_t padding;  // 1 is SAME and 2 is VALID.
    int32_t stride_w;
    int32_t stride_h;
  } options;
  const auto bytes = node.scope().state().file.get_custom_options(node.op());
  INTARSIA_REQUIRE(bytes.size() >= sizeof(options), "custom options must have at least {} bytes, got {}",
                   sizeof(options), bytes.size());
  std::memcpy(&options, bytes.data(), sizeof(options));
  INTARSIA_REQUIRE(options.padding == 1 || options.padding == 2, "padding {} is unknown", options.padding);
  Value* x = node.dequantized_input(0);
  const auto padding = options.padding == 1 ? schema::Padding::SAME : schema::Padding::VALID;
  const ops::ConvTranspose op{.window = make_window(padding, {options.stride_h, options.stride_w}),
                              .output_shape = get_static_output_dims(node, x)};
  return {node.emit(op, {x, transpose_filter(node, {3, 0, 1, 2}), node.dequantize_bias(2, 0, 1)})};
}

/// L2_POOL_2D is the root of the mean square.
template <ops::PoolKind Kind>
Values convert_pool(NodeContext& node) {
  constexpr bool is_l2 = Kind == ops::PoolKind::lp;
  const auto& options = node.options<schema::Pool2DOptions>();
  const ops::Pool pool{
      is_l2 ? ops::PoolKind::average : Kind, {options.kernel_h(), options.kernel_w()}, make_window_2d(options)};
  Value* x = node.dequantized_input(0);
  Value* y = node.emit(pool, {is_l2 ? node.mul(x, x) : x});
  return {node.apply_activation(is_l2 ? node.unary(UnaryKind::sqrt, y) : y, options.activation())};
}

/// The TFLite converter exports TensorFlow's 3-D pools as custom operators with their original attributes.
template <ops::PoolKind Kind>
Values convert_pool_3d(NodeContext& node) {
  const Attributes options = parse_custom_options(node.scope().state().file.get_custom_options(node.op()));
  const auto* format = find_option<std::string>(options, "data_format");
  if (format && *format != "NDHWC")
    fail(ErrorCode::unsupported, "data_format={} is not supported; expected NDHWC", *format);
  const auto get_spatial_option = [&](std::string_view name) {
    const auto* values = find_option<Integers>(options, name);
    INTARSIA_REQUIRE(values && values->size() == 5 && values->front() == 1 && values->back() == 1,
                     "option {} must be [1, depth, height, width, 1]", name);
    return Integers(values->begin() + 1, values->end() - 1);
  };
  const auto* padding = find_option<std::string>(options, "padding");
  INTARSIA_REQUIRE(padding && (*padding == "SAME" || *padding == "VALID"), "option padding must be SAME or VALID");
  const ops::Window window =
      make_window(*padding == "SAME" ? schema::Padding::SAME : schema::Padding::VALID, get_spatial_option("strides"));
  return {node.emit(ops::Pool{Kind, get_spatial_option("ksize"), window}, {node.dequantized_input(0)})};
}

Values convert_resize_bilinear(NodeContext& node) {
  const auto& options = node.options<schema::ResizeBilinearOptions>();
  const ops::Resize resize{.mode = ops::ResizeMode::linear,
                           .coordinates = options.align_corners() ? ops::ResizeCoordinates::align_corners
                                          : options.half_pixel()  ? ops::ResizeCoordinates::half_pixel
                                                                  : ops::ResizeCoordinates::asymmetric,
                           .axes = {1, 2}};
  return {node.emit(resize, {node.dequantized_input(0), nullptr, nullptr, node.int64_vector_input(1)})};
}

Values convert_resize_nearest(NodeContext& node) {
  const auto& options = node.options<schema::ResizeNearestNeighborOptions>();
  if (options.align_corners() && options.half_pixel())
    fail(ErrorCode::unsupported, "align_corners combined with half_pixel_centers is not supported");
  const ops::Resize resize{
      .coordinates = options.align_corners() ? ops::ResizeCoordinates::align_corners
                     : options.half_pixel()  ? ops::ResizeCoordinates::tf_half_pixel_for_nn
                                             : ops::ResizeCoordinates::asymmetric,
      .rounding = options.align_corners() ? ops::NearestRounding::round_prefer_ceil : ops::NearestRounding::floor,
      .axes = {1, 2}};
  return {node.emit(resize, {node.input(0), nullptr, nullptr, node.int64_vector_input(1)})};
}

}  // namespace

OpConverters get_convolution_converters() {
  static constexpr OpConverter converters[] = {
      {"AVERAGE_POOL_2D", convert_pool<ops::PoolKind::average>},
      {"AveragePool3D", convert_pool_3d<ops::PoolKind::average>},
      {"AvgPool3D", convert_pool_3d<ops::PoolKind::average>},
      {"CONV_2D", convert_conv},
      {"CONV_3D", convert_conv_3d},
      {"CONV_3D_TRANSPOSE", convert_conv_3d_transpose},
      {"Convolution2DTransposeBias", convert_transpose_conv_with_bias},
      {"DEPTHWISE_CONV_2D", convert_depthwise_conv},
      {"L2_POOL_2D", convert_pool<ops::PoolKind::lp>},
      {"MAX_POOL_2D", convert_pool<ops::PoolKind::max>},
      {"MaxPool3D", convert_pool_3d<ops::PoolKind::max>},
      {"RESIZE_BILINEAR", convert_resize_bilinear},
      {"RESIZE_NEAREST_NEIGHBOR", convert_resize_nearest, "align_corners and half_pixel_centers cannot both be set"},
      {"TRANSPOSE_CONV", convert_transpose_conv},
  };
  return converters;
}

}  // namespace intarsia::tflite
