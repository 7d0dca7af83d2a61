#include <algorithm>

#include "base/checked_math.h"
#include "ops/linalg/matmul.h"
#include "ops/nn/conv.h"
#include "ops/shape/pad.h"
#include "passes/legalize/patterns.h"

namespace intarsia::passes {
namespace {

/// Per image. im2col repeats each element for every tap, and its result may be materialized.
constexpr double max_patch_elements = 0x1p26;

/// Returns [outputs, taps]: the index that each tap reads on the padded axis.
Value* make_tap_indices(Rewriter& r, const ops::WindowAxis& axis) {
  Integers indices;
  for (int64_t output = 0; output < axis.output; ++output) {
    for (int64_t tap = 0; tap < axis.kernel; ++tap) indices.push_back(output * axis.stride + tap * axis.dilation);
  }
  return r.constant(Tensor::from_int64s({DataType::int64, {axis.output, axis.kernel}}, indices));
}

/// Returns the patches of x, as [N, outputs..., taps..., C].
Value* emit_im2col(Rewriter& r, Value* x, std::span<const ops::WindowAxis> axes) {
  const int64_t count = std::ssize(axes);
  Integers pads(2 * (count + 2));
  Integers order(2 * count + 2, 2 * count + 1);
  order[0] = 0;
  for (int64_t i = 0; i < count; ++i) {
    pads[1 + i] = axes[i].pad_begin;
    pads[count + 3 + i] = axes[i].pad_end;
    order[1 + i] = 1 + 2 * i;
    order[1 + count + i] = 2 + 2 * i;
  }
  x = r.emit(ops::Pad{}, {x, r.indices(pads)});
  for (int64_t i = 0; i < count; ++i) x = r.gather(x, make_tap_indices(r, axes[i]), 1 + 2 * i);
  return r.transpose(x, std::move(order));
}

/// Returns null if the filter or spatial dimensions are dynamic, or if the patches are too large.
Value* emit_im2col_conv(Rewriter& r, const ops::Conv& conv, Value* x, Value* filter) {
  const Shape& shape = filter->type.shape;
  if (!filter->type.is_static() || filter->type.element_count() == 0) return nullptr;
  const auto axes = conv.resolve_axes(x->type.shape, shape);
  double size = static_cast<double>(shape[1] * conv.groups);
  for (const ops::WindowAxis& axis : axes) {
    if (axis.output <= 0) return nullptr;
    size *=
        std::max<double>(static_cast<double>(axis.output) * axis.kernel, axis.input + axis.pad_begin + axis.pad_end);
  }
  if (size > max_patch_elements) return nullptr;
  for (const ops::WindowAxis& axis : axes) {
    if (!r.state().limit_tracker.try_add_constants(axis.output * axis.kernel * sizeof(int64_t))) return nullptr;
  }

  const Shape result = ops::make_window_output_shape(0, axes, shape[0]);
  const int64_t pixels = checked_product(ops::get_spatial_dims(result));
  const int64_t taps = checked_product(std::span(shape).subspan(2));
  Value* patches = emit_im2col(r, x, axes);
  if (conv.groups == shape[0] && shape[1] == 1) {
    Integers tap_axes;
    for (int64_t i = 1; i <= std::ssize(axes); ++i) tap_axes.push_back(std::ssize(axes) + i);
    Value* weights = r.move_axis(r.squeeze(filter, {1}), 0, -1);
    return r.reduce(ReduceKind::sum, r.mul(patches, weights), tap_axes, false);
  }
  const int64_t k_size = taps * shape[1];
  Value* rows = r.move_axis(r.reshape(patches, {0, pixels, taps, conv.groups, shape[1]}), 3, 1);
  rows = r.reshape(rows, {0, conv.groups, pixels, k_size});
  Value* columns = r.reshape(r.move_axis(filter, 1, -1), {conv.groups, shape[0] / conv.groups, k_size});
  return r.reshape(r.move_axis(r.emit(ops::MatMul{.transpose_b = true}, {rows, columns}), 1, 2), result);
}

}  // namespace

Value* decompose_dynamic_weight_conv(Rewriter& r, const Node& node) {
  const auto* conv = node.op.as<ops::Conv>();
  if (!conv || !is_unfused_conv_or_matmul(&node) || node.outputs[0]->type.dtype != DataType::float32) return nullptr;
  Value* filter = node.inputs[1];
  Value* bias = node.input(2);
  if (filter->constant && is_absent_or_constant(bias)) return nullptr;
  Value* accumulator =
      filter->constant ? r.emit(*conv, {node.inputs[0], filter}) : emit_im2col_conv(r, *conv, node.inputs[0], filter);
  return accumulator && bias ? r.add(accumulator, bias) : accumulator;
}

}  // namespace intarsia::passes
