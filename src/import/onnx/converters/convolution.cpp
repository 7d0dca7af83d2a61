#include "import/onnx/converters/convolution.h"

#include <algorithm>

#include "import/onnx/converter_registry.h"
#include "ops/indexing/gather_scatter.h"
#include "ops/linalg/matmul.h"
#include "ops/nn/col2im.h"
#include "ops/nn/conv_transpose.h"
#include "ops/nn/pool_indices.h"
#include "ops/shape/pad.h"
#include "ops/shape/transpose.h"
#include "ops/vision/grid_sample.h"

namespace intarsia::onnx {
namespace {

bool has_explicit_pads(const NodeContext& node) {
  const std::string auto_pad = node.get_string("auto_pad", "");
  return auto_pad.empty() || auto_pad == "NOTSET";
}

int64_t get_conv_rank(const NodeContext& node) {
  return require_known_rank(node.input(node.input(1)->type.has_rank ? 1 : 0));
}

Values convert_conv(NodeContext& node) {
  return {emit_channels_last(node, parse_conv(node, node.input(1)),
                             {node.input(0), node.input(1), node.optional_input(2)}, get_conv_rank(node))};
}

Values convert_conv_transpose(NodeContext& node) {
  const int64_t rank = get_conv_rank(node);
  const ops::Conv conv = parse_conv(node, node.input(1));
  Integers shape = node.get_ints("output_shape");
  // Some exporters include the batch and channel dimensions.
  if (rank > 2 && std::ssize(shape) == rank) shape.erase(shape.begin(), shape.begin() + 2);
  return {emit_channels_last(node, ops::ConvTranspose{conv.window, conv.groups, node.get_ints("output_padding"), shape},
                             {node.input(0), node.input(1), node.optional_input(2)}, rank)};
}

Values convert_causal_conv(NodeContext& node) {
  Value* x = node.input(0);
  Value* filter = node.input(1);
  INTARSIA_REQUIRE(require_known_rank(filter) == 3, "the weight must be [channels, 1, kernel], got {}",
                   to_string(filter->type));
  if (!filter->type.is_static())
    fail(ErrorCode::unsupported, "the weight must have a static shape, got {}", to_string(filter->type));
  const int64_t channels = filter->type.shape[0];
  const int64_t state_length = filter->type.shape[2] - 1;
  Value* past = node.optional_input(3);
  if (!past)
    past = node.full(node.concat({node.dim_size(x, 0), node.indices({channels, state_length})}), x->type.dtype, 0);
  Value* history = node.concat({past, x}, 2);
  Value* y = emit_channels_last(node, ops::Conv{.groups = channels}, {history, filter, node.optional_input(2)}, 3);
  if (node.get_enum<bool>("activation", {{"none", false}, {"silu", true}, {"swish", true}})) {
    y = node.unary(UnaryKind::silu, y, 1);
  }
  return {y, node.slice(history, 2, -state_length, state_length == 0 ? 0 : INT64_MAX)};
}

template <ops::PoolKind Kind>
Values convert_pool(NodeContext& node) {
  const ops::Pool pool = parse_pool(node, Kind);
  return {emit_channels_last(node, pool, {node.input(0)}, std::ssize(pool.kernel) + 2)};
}

Values convert_max_pool(NodeContext& node) {
  const ops::PoolIndices indices{parse_pool(node, ops::PoolKind::max), node.get_bool("storage_order")};
  Values outputs = convert_pool<ops::PoolKind::max>(node);
  if (node.has_output(1)) {
    outputs.push_back(emit_channels_last(node, indices, {node.input(0)}, std::ssize(indices.pool.kernel) + 2));
  }
  return outputs;
}

/// The indices are offsets into the output shape that the attributes imply. A larger `output_shape` pads the result.
Values convert_max_unpool(NodeContext& node) {
  const ops::Pool pool = parse_pool(node, ops::PoolKind::max);
  Value* x = node.input(0);
  Integers strides{1, 1};
  Integers size_offsets{0, 0};
  for (const ops::WindowAxis& axis : pool.window.get_explicit_axes(pool.kernel, pool.kernel)) {
    strides.push_back(axis.stride);
    size_offsets.push_back(axis.kernel - axis.stride - axis.pad_begin - axis.pad_end);
  }
  Value* shape = node.add(node.mul(node.shape_of(x), node.indices(strides)), node.indices(size_offsets));
  Value* zeros = node.full(node.reduce(ReduceKind::product, shape, {}, true), x->type.dtype, 0);
  Value* flat = node.emit(ops::ScatterElements{}, {zeros, node.reshape(node.input(1), {-1}), node.reshape(x, {-1})});
  Value* y = node.reshape_to(flat, shape);
  if (!node.optional_input(2)) return {y};
  return {node.emit(ops::Pad{},
                    {y, node.concat({node.indices(Integers(strides.size())), node.sub(node.input(2), shape)})})};
}

Values convert_col2im(NodeContext& node) {
  return {node.emit(ops::Col2Im{parse_window(node)}, {node.input(0), node.input(1), node.input(2)})};
}

/// Decomposes into a deformable im2col and a MatMul with each group's filters.
Values convert_deform_conv(NodeContext& node) {
  Value* filter = node.input(1);
  INTARSIA_REQUIRE(require_known_rank(filter) >= 3, "the filter must have rank 3 or more, got {}",
                   to_string(filter->type));
  if (!filter->type.is_static())
    fail(ErrorCode::unsupported, "the filter must have a static shape, got {}", to_string(filter->type));
  const Shape& shape = filter->type.shape;
  const ops::Conv conv = parse_conv(node, filter);
  INTARSIA_REQUIRE(conv.groups >= 1, "group must be positive, got {}", conv.groups);
  const ops::DeformableIm2Col im2col{conv.window, {shape.begin() + 2, shape.end()}, node.get_int("offset_group", 1)};
  Value* columns = node.emit(im2col, {node.input(0), node.input(2), node.optional_input(4)});
  const int64_t k = compute_dim_product(std::span(shape).subspan(1));
  Value* weights = node.reshape(filter, {conv.groups, -1, k});
  Value* output = node.emit(ops::MatMul{}, {weights, node.reshape(columns, {0, conv.groups, k, -1})});
  if (Value* bias = node.optional_input(3)) output = node.add(output, node.reshape(bias, {conv.groups, -1, 1}));
  return {node.reshape_to(
      output, node.concat({node.dim_size(columns, 0), node.indices({shape[0]}), node.shape_of(columns, 2)}))};
}

Values convert_global_lp_pool(NodeContext& node) {
  const int64_t p = node.get_int("p", 2);
  INTARSIA_REQUIRE(p >= 1, "p must be positive, got {}", p);
  Value* x = node.input(0);
  if (p <= 2) return {emit_global_pool(node, p == 1 ? ReduceKind::l1 : ReduceKind::l2, x)};
  Value* powers = node.binary(BinaryKind::pow, node.unary(UnaryKind::abs, x), node.scalar_like(x, p));
  return {node.binary(BinaryKind::pow, emit_global_pool(node, ReduceKind::sum, powers), node.scalar_like(x, 1.0 / p))};
}

}  // namespace

ops::Window parse_window(const NodeContext& node) {
  ops::Window window{.strides = node.get_ints("strides"), .dilations = node.get_ints("dilations")};
  const Integers pads = node.get_ints("pads");
  if (has_explicit_pads(node)) {
    INTARSIA_REQUIRE(pads.size() % 2 == 0, "pads {} must have two entries for each axis", to_string(pads));
    window.pads_begin.assign(pads.begin(), pads.begin() + std::ssize(pads) / 2);
    window.pads_end.assign(pads.begin() + std::ssize(pads) / 2, pads.end());
  } else {
    window.auto_pad = node.get_enum<ops::AutoPad>("auto_pad", {{"VALID", ops::AutoPad::none},
                                                               {"SAME_UPPER", ops::AutoPad::same_upper},
                                                               {"SAME_LOWER", ops::AutoPad::same_lower}});
  }
  return window;
}

ops::Conv parse_conv(const NodeContext& node, const Value* filter) {
  const Integers kernel = node.get_ints("kernel_shape");
  const Shape& shape = filter->type.shape;
  INTARSIA_REQUIRE(kernel.empty() || shape.size() < 2 ||
                       std::ranges::equal(kernel, std::span(shape).subspan(2), are_dims_compatible),
                   "kernel_shape {} does not match the filter shape {}", to_string(kernel), to_string(shape));
  return {.window = parse_window(node), .groups = node.get_int("group", 1)};
}

ops::Pool parse_pool(const NodeContext& node, ops::PoolKind kind) {
  ops::Pool pool{kind, node.get_ints("kernel_shape"), parse_window(node)};
  INTARSIA_REQUIRE(!pool.kernel.empty(), "attribute kernel_shape is missing");
  pool.window.ceil_mode = node.get_bool("ceil_mode") && has_explicit_pads(node);
  if (kind == ops::PoolKind::average) pool.count_include_pad = node.get_bool("count_include_pad");
  if (kind == ops::PoolKind::lp) pool.p = node.get_int("p", 2);
  return pool;
}

Value* emit_channels_last(NodeContext& node, Op op, Values inputs, int64_t rank) {
  const TensorType& x = inputs[0]->type;
  INTARSIA_REQUIRE(rank >= 3, "the kernel must have at least one spatial axis, got rank {}", rank);
  INTARSIA_REQUIRE(!x.has_rank || x.rank() == rank, "the kernel requires an input of rank {}, got {}", rank,
                   to_string(x));
  inputs[0] = node.emit(ops::Transpose::to_channels_last(rank), {inputs[0]});
  return node.emit(ops::Transpose::to_channels_first(rank), {node.emit(std::move(op), std::move(inputs))});
}

Value* emit_global_pool(NodeContext& node, ReduceKind kind, Value* x) {
  if (!x->type.has_rank) {
    Value* pooled = emit_global_pool(node, kind, node.reshape(x, {0, 0, -1}));
    Value* ones = node.full(node.shape_of(node.shape_of(x, 2)), DataType::int64, 1);
    return node.reshape_to(pooled, node.concat({node.shape_of(x, 0, 2), ones}));
  }
  INTARSIA_REQUIRE(x->type.rank() >= 3, "the input must have rank 3 or more, got {}", to_string(x->type));
  Integers axes;
  for (int64_t axis = 2; axis < x->type.rank(); ++axis) axes.push_back(axis);
  return node.reduce(kind, x, axes, true);
}

OpConverters get_convolution_converters() {
  using Node = NodeContext&;
  constexpr std::string_view static_filter_note = "The filter must have a static shape";
  static constexpr OpConverter converters[] = {
      {"AveragePool", convert_pool<ops::PoolKind::average>},
      {"CausalConvWithState", convert_causal_conv, static_filter_note},
      {"Col2Im", convert_col2im},
      {"Conv", convert_conv},
      {"ConvTranspose", convert_conv_transpose},
      {"DeformConv", convert_deform_conv, static_filter_note},
      {"GlobalAveragePool",
       [](Node node) -> Values { return {emit_global_pool(node, ReduceKind::mean, node.input(0))}; }},
      {"GlobalLpPool", convert_global_lp_pool},
      {"GlobalMaxPool", [](Node node) -> Values { return {emit_global_pool(node, ReduceKind::max, node.input(0))}; }},
      {"LpPool", convert_pool<ops::PoolKind::lp>},
      {"MaxPool", convert_max_pool},
      {"MaxUnpool", convert_max_unpool},
  };
  return converters;
}

}  // namespace intarsia::onnx
