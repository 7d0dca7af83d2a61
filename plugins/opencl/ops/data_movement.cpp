#include <algorithm>

#include "base/checked_math.h"
#include "base/error.h"
#include "ir/shapes.h"
#include "opencl/launches/indexing.h"
#include "opencl/lowering/lowering.h"
#include "ops/shape/depth_to_space.h"
#include "ops/shape/expand.h"
#include "ops/shape/pad.h"
#include "ops/shape/slice.h"
#include "ops/shape/tile.h"
#include "ops/shape/transpose.h"
#include "ops/support/element_iteration.h"

namespace intarsia::opencl {
namespace {

/// Makes output `index` the elements of `view(input 0)` in row-major order. It copies only if strides cannot express
/// that.
void set_view_output(const NodeView& node, Lowering& lowering, size_t index, FunctionRef<Layout(const Layout&)> view) {
  const TensorType& type = node.outputs()[index];
  if (type.element_count() == 0) return;
  if (const Expression* pending = lowering.find_pending_expression(0); pending && node.outputs().size() == 1) {
    if (pending->apply_view(view, type.shape)) {
      return lowering.set_output(*lowering.get_expression(0).apply_view(view, type.shape));
    }
  }
  DeviceTensor x = lowering.get_input(0);
  x.layout = view(x.layout);
  if (const std::optional<Layout> layout = x.layout.try_reshape(type.shape)) {
    return lowering.set_output(index, x.with_layout(*layout));
  }
  const DeviceTensor y = lowering.allocate_output(index).with_layout(Layout::make_dense(x.layout.shape));
  lowering.add_launch(make_copy_launch(lowering.get_target(), x, y));
}

void lower_reshape(const NodeView& node, Lowering& lowering) {
  set_view_output(node, lowering, 0, [](const Layout& x) { return x; });
}

Layout get_view(const NodeView& node, const Layout& x, size_t output) {
  const auto view = [&](const auto& op) { return op.view(node.inputs(), x, output); };
  if (node.op() == "Transpose") return view(ops::Transpose{node.get_ints("permutation")});
  if (node.op() == "Slice") return view(ops::Slice{});
  if (node.op() == "Split") return view(ops::Split{node.get_int("axis"), node.get_int("count")});
  if (node.op() == "Expand") return view(ops::Expand{});
  if (node.op() == "Tile") return view(ops::Tile{});
  const bool is_channels_last = node.get_bool("channels_last");
  if (node.op() == "SpaceToDepth") return view(ops::SpaceToDepth{node.get_int("block"), is_channels_last});
  return view(ops::DepthToSpace{node.get_int("block"), is_channels_last, node.get_bool("channel_major")});
}

void check_view_support(const NodeView& node, const Device& /*device*/) {
  if (node.op() == "Tile" && 2 * node.inputs().rank(0) > max_rank) {
    fail(ErrorCode::unsupported, "Tile supports a rank of at most {}, got {}", max_rank / 2, node.inputs().rank(0));
  }
}

void lower_view(const NodeView& node, Lowering& lowering) {
  for (size_t i = 0; i < node.outputs().size(); ++i) {
    set_view_output(node, lowering, i, [&](const Layout& x) { return get_view(node, x, i); });
  }
}

void lower_concat(const NodeView& node, Lowering& lowering) {
  const Target& target = lowering.get_target();
  const DeviceTensor y = lowering.allocate_output();
  const int64_t axis = normalize_axis(node.get_int("axis"), y.layout.rank());
  int64_t start = 0;
  for (size_t i = 0; i < node.inputs().size(); ++i) {
    const Shape& shape = node.inputs().shape(i);
    if (checked_product(shape) == 0) continue;
    const DeviceTensor slice = y.with_layout(y.layout.slice_axis(axis, start, shape[axis]));
    lowering.add_launch(is_float(y.type) ? lowering.get_expression(i).make_launch(target, slice)
                                         : make_copy_launch(target, lowering.get_input(i), slice));
    start += shape[axis];
  }
}

void lower_gather(const NodeView& node, Lowering& lowering) {
  const Inputs& inputs = node.inputs();
  if (node.outputs()[0].element_count() == 0) return;
  const ops::AxisDecomposition sizes(inputs.shape(0), node.get_int("axis"));
  const int64_t batch_count = checked_product(std::span(inputs.shape(0)).first(node.get_int("batch_dims")));
  const int64_t index_count = inputs.type(1).element_count() / batch_count;
  const DeviceTensor x = lowering.get_dense_input(0);
  // The kernel moves bytes, so its result has the type of x.
  const bool converts = x.type == element_float16;
  const DeviceTensor y = converts ? lowering.allocate_temporary(node.get_output_shape()) : lowering.allocate_output();
  lowering.set_output(0, y);
  int64_t inner = sizes.inner;
  size_t unit_size = get_element_size(x.type);
  for (; unit_size < sizeof(cl_uint4) && inner % 2 == 0; inner /= 2) unit_size *= 2;

  const GatherParams params{.item_count = to_int32(sizes.outer * index_count * inner),
                            .unit_size = static_cast<int>(unit_size),
                            .axis_size = to_int32(sizes.axis_size),
                            .inner = make_divisor(inner),
                            .index_count = make_divisor(index_count),
                            .outer_per_batch = make_divisor(sizes.outer / batch_count)};
  Launch launch = lowering.get_target().make_launch(KernelFile::data_movement, "gather", params.item_count);
  launch.set_params(params);
  launch.inputs = {x, lowering.get_dense_input(1)};
  launch.output = y;
  launch.reports_faults = true;
  lowering.add_launch(std::move(launch));
}

void lower_pad(const NodeView& node, Lowering& lowering) {
  constexpr std::string_view mode_names[] = {"constant", "edge", "reflect", "symmetric", "wrap"};
  const std::vector<int64_t> pads = ops::Pad{}.resolve_pads(node.inputs()).value();
  DeviceTensor x = lowering.get_input(0);
  const int64_t rank = x.layout.rank();
  std::vector<int64_t> padding(rank);
  for (int64_t axis = 0; axis < rank; ++axis) {  // Negative pads crop.
    const int64_t first = std::clamp<int64_t>(-pads[axis], 0, x.layout.shape[axis]);
    const int64_t count = x.layout.shape[axis] - first + std::min<int64_t>(pads[rank + axis], 0);
    x.layout = x.layout.slice_axis(axis, first, std::max<int64_t>(count, 0));
    padding[axis] = std::clamp<int64_t>(pads[axis], 0, node.get_output_shape()[axis]);
  }
  const PadParams params{.item_count = to_int32(node.outputs()[0].element_count()),
                         .mode = node.get_enum<PadMode>("mode", mode_names),
                         .space = make_index_space(node.get_output_shape()),
                         .padding = make_axis_values(padding),
                         .input_sizes = make_axis_values(x.layout.shape),
                         .x_strides = make_axis_values(x.layout.strides)};
  Launch launch = lowering.get_target().make_launch(KernelFile::data_movement, "pad", params.item_count);
  launch.set_params(params);
  launch.inputs = {x, lowering.get_input(2)};
  launch.output = lowering.allocate_output();
  lowering.add_launch(std::move(launch));
}

void lower_shape(const NodeView& node, Lowering& /*lowering*/) {
  fail(ErrorCode::internal, "Shape node {} was not constant-folded", node.raw().id);
}

}  // namespace

void register_data_movement(OpRegistry& registry) {
  for (const char* op : {"Reshape", "Flatten", "Squeeze", "Unsqueeze"}) {
    registry.add(op, {.lower = lower_reshape, .host_input_mask = all_but_first_input, .accepts_integers = true});
  }
  for (const char* op : {"Transpose", "Slice", "Split", "Expand", "Tile", "SpaceToDepth", "DepthToSpace"}) {
    registry.add(op, {.lower = lower_view,
                      .host_input_mask = all_but_first_input,
                      .accepts_integers = true,
                      .check_support = check_view_support});
  }
  registry.add("Concat", {.lower = lower_concat, .accepts_integers = true});
  registry.add("Gather", {.lower = lower_gather, .accepts_integers = true});
  registry.add("Shape", {.lower = lower_shape, .host_input_mask = 1, .accepts_integers = true});
  registry.add("Pad", {.lower = lower_pad, .host_input_mask = 0b1010});
}

}  // namespace intarsia::opencl
