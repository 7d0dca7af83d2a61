#include "ops/nn/conv.h"
#include "ops/nn/conv_transpose.h"
#include "ops/nn/pool.h"
#include "ops/shape/pad.h"
#include "passes/legalize/patterns.h"

namespace intarsia::passes {
namespace {

/// Each depth tap emits its own nodes.
constexpr int64_t max_depth_taps = 32;

/// Returns entries [first, last) of a per-axis list, or an empty list if it is empty.
Integers slice_axis_list(const Integers& list, int64_t first, int64_t last) {
  return list.empty() ? list : Integers(list.begin() + first, list.begin() + last);
}

ops::Window make_plane_window(ops::Window window) {
  for (Integers* list : {&window.strides, &window.dilations, &window.pads_begin, &window.pads_end}) {
    *list = slice_axis_list(*list, 1, 3);
  }
  return window;
}

/// Returns the 2-D window over [D, H * W] that covers only the depth axis.
ops::Window make_depth_window(ops::Window window) {
  for (Integers* list : {&window.strides, &window.dilations}) {
    if (!list->empty()) *list = {list->front(), 1};
  }
  for (Integers* list : {&window.pads_begin, &window.pads_end}) {
    if (!list->empty()) *list = {list->front(), 0};
  }
  return window;
}

/// Merges axes `axis` and `axis` + 1 of x.
Value* merge_adjacent_axes(Rewriter& r, Value* x, int64_t axis) {
  return r.reshape_to(x, r.concat({r.shape_of(x, 0, axis), r.mul(r.dim_size(x, axis), r.dim_size(x, axis + 1)),
                                   r.shape_of(x, axis + 2)}));
}

/// Applies a 2-D operator to each [H, W] plane of a 3-D input.
Value* apply_per_plane(Rewriter& r, Op op, Values inputs) {
  Value* input = inputs[0];
  inputs[0] = merge_adjacent_axes(r, input, 0);
  Value* planes = r.emit(std::move(op), std::move(inputs));
  return r.reshape_to(planes, r.concat({r.shape_of(input, 0, 2), r.shape_of(planes, 1)}));
}

/// Applies a 2-D operator to a 3-D input viewed as [D, H * W]. The operator must preserve the width.
Value* apply_along_depth(Rewriter& r, Op op, Values inputs) {
  Value* input = inputs[0];
  inputs[0] = merge_adjacent_axes(r, input, 2);
  Value* rows = r.emit(std::move(op), std::move(inputs));
  return r.reshape_to(rows, r.concat({r.shape_of(rows, 0, 2), r.shape_of(input, 2, 4), r.dim_size(rows, 3)}));
}

/// A negative pad crops.
Value* pad_depth(Rewriter& r, Value* x, int64_t before, int64_t after) {
  if (before == 0 && after == 0) return x;
  return r.emit(ops::Pad{}, {x, r.indices({before, after}), nullptr, r.indices({1})});
}

Value* get_filter_plane(Rewriter& r, Value* filter, int64_t tap) { return r.gather(filter, r.index(tap), 2); }

Value* decompose_conv(Rewriter& r, const Node& node, const ops::Conv& conv) {
  Value* filter = node.inputs[1];
  const auto axes = conv.resolve_axes(node.inputs[0]->type.shape, filter->type.shape);
  const auto is_pointwise = [](const ops::WindowAxis& axis) {
    return axis.kernel == 1 && axis.stride == 1 && axis.pad_begin == 0 && axis.pad_end == 0;
  };
  if (is_pointwise(axes[1]) && is_pointwise(axes[2])) {
    return apply_along_depth(r, ops::Conv{make_depth_window(conv.window), conv.groups, conv.activation},
                             {node.inputs[0], r.squeeze(filter, {4}), node.input(2)});
  }
  const ops::WindowAxis& depth = axes[0];
  if (depth.input == free_dim && conv.window.auto_pad != ops::AutoPad::none) return nullptr;
  Value* padded = pad_depth(r, node.inputs[0], depth.pad_begin, depth.pad_end);
  Value* sum = nullptr;
  for (int64_t tap = 0; tap < depth.kernel; ++tap) {
    const int64_t end_offset = (depth.kernel - 1 - tap) * depth.dilation;
    Value* planes = r.slice(padded, 1, tap * depth.dilation, end_offset > 0 ? -end_offset : INT64_MAX, depth.stride);
    sum = apply_per_plane(
        r, ops::Conv{make_plane_window(conv.window), conv.groups, end_offset == 0 ? conv.activation : std::nullopt},
        {planes, get_filter_plane(r, filter, tap), sum ? nullptr : node.input(2),
         sum ? merge_adjacent_axes(r, sum, 0) : nullptr});
  }
  return sum;
}

/// Polyphase decomposition: output planes one stride apart use the same taps. Sums each phase, then interleaves them.
Value* decompose_conv_transpose(Rewriter& r, const Node& node, const ops::ConvTranspose& conv) {
  Value* x = node.inputs[0];
  if (x->type.shape[1] == free_dim) return nullptr;
  const ops::WindowAxis depth = conv.resolve_axes(x->type.shape, node.inputs[1]->type.shape)[0];
  if (depth.dilation != 1 || depth.stride > depth.kernel) return nullptr;
  const ops::ConvTranspose planar{make_plane_window(conv.window), conv.groups,
                                  slice_axis_list(conv.output_padding, 1, 3), slice_axis_list(conv.output_shape, 1, 3)};
  const int64_t last_shift = (depth.kernel - 1) / depth.stride;
  Values phases(depth.stride);
  for (int64_t tap = 0; tap < depth.kernel; ++tap) {
    const int64_t shift = tap / depth.stride;
    Value* term = pad_depth(r, apply_per_plane(r, planar, {x, get_filter_plane(r, node.inputs[1], tap)}), shift,
                            last_shift - shift);
    Value*& phase = phases[tap % depth.stride];
    phase = phase ? r.add(phase, term) : term;
  }
  for (Value*& phase : phases) phase = r.unsqueeze(phase, {2});
  const int64_t interleaved_depth = (depth.input + last_shift) * depth.stride;
  Value* y = pad_depth(r, merge_adjacent_axes(r, r.concat(std::move(phases), 2), 1), -depth.pad_begin,
                       depth.output + depth.pad_begin - interleaved_depth);
  return node.input(2) ? r.add(y, node.inputs[2]) : y;
}

/// Max and mean pooling are separable: pool each plane, then pool along the depth.
Value* decompose_pool(Rewriter& r, const Node& node, const ops::Pool& pool) {
  const bool is_mean = pool.kind == ops::PoolKind::average && is_floating(node.inputs[0]->type.dtype);
  if (pool.kind != ops::PoolKind::max && !is_mean) return nullptr;
  const ops::Pool plane_pool{pool.kind, slice_axis_list(pool.kernel, 1, 3), make_plane_window(pool.window),
                             pool.count_include_pad};
  const ops::Pool depth_pool{pool.kind, {pool.kernel[0], 1}, make_depth_window(pool.window), pool.count_include_pad};
  Value* y = apply_per_plane(r, plane_pool, {node.inputs[0]});
  const ops::WindowAxis depth = pool.resolve_axes(node.inputs[0]->type.shape)[0];
  const bool is_depth_identity = depth.kernel == 1 && depth.stride == 1 && depth.pad_begin == 0 && depth.pad_end == 0;
  return is_depth_identity ? y : apply_along_depth(r, depth_pool, {y});
}

}  // namespace

Value* decompose_conv3d(Rewriter& r, const Node& node) {
  if (!is_3d_window_op(node)) return nullptr;
  if (const auto* pool = node.op.as<ops::Pool>()) return decompose_pool(r, node, *pool);
  const TensorType& filter = node.inputs[1]->type;
  if (!filter.is_static() || filter.shape[2] > max_depth_taps) return nullptr;
  const auto* conv = node.op.as<ops::Conv>();
  if (!conv) return decompose_conv_transpose(r, node, *node.op.as<ops::ConvTranspose>());
  if (!node.input(3)) return decompose_conv(r, node, *conv);
  Value* accumulator = r.emit(ops::Conv{conv->window, conv->groups}, {node.inputs[0], node.inputs[1], node.input(2)});
  Value* y = r.add(accumulator, node.inputs[3]);
  return conv->activation ? r.emit(*conv->activation, {y}) : y;
}

}  // namespace intarsia::passes
