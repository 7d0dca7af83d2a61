// Reductions, softmax and normalization: the operators of kernels/reduce.cl.
#include "ops/reduction/reduce.h"

#include <algorithm>

#include "base/checked_math.h"
#include "ir/shapes.h"
#include "opencl/launches/indexing.h"
#include "opencl/ops/elementwise.h"

namespace intarsia::opencl {
namespace {

// In the order of ReduceKind.
constexpr std::string_view reduction_names[] = {"ReduceSum", "ReduceMean", "ReduceMin",      "ReduceMax",
                                                "ReduceL1",  "ReduceL2",   "ReduceSumSquare"};

/// The work-items that keep one compute unit busy while others wait for memory.
constexpr int64_t items_per_compute_unit = 512;

/// A tensor split into rows, and the work-items that share each row.
struct RowGeometry {
  Layout rows;
  Layout within;  ///< The elements of one row.
  bool has_adjacent_lanes;
  int lanes = 1;

  RowGeometry(const Layout& x, const std::vector<bool>& is_reduced) {
    for (int64_t axis = 0; axis < x.rank(); ++axis) {
      Layout& part = is_reduced[axis] ? within : rows;
      part.shape.push_back(x.shape[axis]);
      part.strides.push_back(x.strides[axis]);
    }
    rows.offset = x.offset;
    coalesce_axes({&rows, 1});
    coalesce_axes({&within, 1});
    has_adjacent_lanes = within.strides.back() == 1;
  }

  /// Adds lanes while each has work, until the device is full and contiguous rows are read by a whole warp.
  void select_lanes(const Device& device, int64_t loads_per_row) {
    const int group_size = device.get_default_group_size();
    // Two adjacent rows of vectors fill a 32-byte memory transaction.
    const int max_lanes = has_adjacent_lanes ? group_size : group_size / 2;
    for (const int candidate : {8, 32, 128, 256}) {
      const bool is_full = rows.element_count() * lanes >= items_per_compute_unit * device.compute_unit_count;
      if (candidate > max_lanes || loads_per_row <= 2 * lanes || (is_full && (!has_adjacent_lanes || lanes >= 32)))
        break;
      lanes = candidate;
    }
  }

  RowParams make_params(int kind) const {
    return {.row_count = to_int32(rows.element_count()),
            .length = to_int32(within.element_count()),
            .kind = kind,
            .rows_per_segment = make_divisor(rows.element_count()),
            .segment_length = to_int32(within.element_count()),
            .mean_divisor = 1,
            .rows = make_index_space(rows.shape),
            .row_strides = make_axis_values(rows.strides),
            .within = make_index_space(within.shape),
            .within_strides = make_axis_values(within.strides)};
  }

  Launch make_launch(const Target& target, const char* kernel_name, const RowParams& params,
                     std::vector<DeviceTensor> inputs, DeviceTensor y) const {
    Launch launch = target.make_launch(KernelFile::reduce, kernel_name, int64_t{params.row_count} * lanes);
    launch.define("FLOAT16", inputs[0].type == element_float16);
    launch.define("LANES", lanes);
    launch.define("ADJACENT_LANES", has_adjacent_lanes);
    launch.set_params(params);
    launch.inputs = std::move(inputs);
    launch.output = std::move(y);
    return launch;
  }
};

std::vector<bool> mark_axes(int64_t rank, int64_t begin, int64_t end) {
  std::vector<bool> is_marked(rank);
  std::fill(is_marked.begin() + begin, is_marked.begin() + end, true);
  return is_marked;
}

/// What is applied to the total of a reduction.
struct Finalization {
  int mean_divisor;
  bool takes_square_root;
};

void add_reduction(Lowering& lowering, ReduceKind kind, const DeviceTensor& x, const std::vector<bool>& is_reduced,
                   const Finalization& finalization, const DeviceTensor& y) {
  const Device& device = lowering.get_target().device;
  RowGeometry geometry(x.layout, is_reduced);
  const int64_t length = geometry.within.element_count();
  const int64_t output_count = geometry.rows.element_count();
  const bool is_aligned = is_vectorizable(geometry.rows, 4) &&
                          std::ranges::all_of(geometry.within.strides, [](int64_t stride) { return stride % 4 == 0; });
  if (is_aligned) {
    geometry.rows.shape.back() /= 4;
    geometry.rows.strides.back() = 4;
  }
  geometry.select_lanes(device, length);
  RowParams params = geometry.make_params(kind);

  // A few long rows leave the device idle, so they are reduced in segments, whose totals a second launch reduces.
  constexpr int64_t max_loads_per_lane = 32;
  const int64_t idle_factor = items_per_compute_unit * device.compute_unit_count /
                              std::max<int64_t>(int64_t{params.row_count} * geometry.lanes, 1);
  const bool is_split = length > max_loads_per_lane * geometry.lanes && idle_factor >= 4;
  DeviceTensor output = y;
  if (is_split) {
    params.segment_length = to_int32(std::max<int64_t>(ceil_div(length, idle_factor), 8 * geometry.lanes));
    const int64_t segment_count = ceil_div(length, params.segment_length);
    params.row_count *= segment_count;
    output = lowering.allocate_temporary({segment_count, output_count}, element_float32);
  } else {
    params.mean_divisor = finalization.mean_divisor;
    params.takes_square_root = finalization.takes_square_root;
  }
  const ReduceKind reduction = kind == reduce_min || kind == reduce_max ? kind : reduce_sum;
  Launch launch = geometry.make_launch(lowering.get_target(), "reduce", params, {x}, output);
  launch.define("REDUCTION", reduction);
  launch.define("ALIGNED", is_aligned);
  launch.define("WITHIN_RANK_1", geometry.within.rank() == 1);
  lowering.add_launch(std::move(launch));
  if (is_split) add_reduction(lowering, reduction, output, {true, false}, finalization, y);
}

void lower_reduce(const NodeView& node, Lowering& lowering) {
  const ops::Reduce op{.noop_with_empty_axes = node.get_bool("empty_axes_mean_none")};
  const std::vector<bool> is_reduced = op.get_reduced_axes(node.inputs()).value();
  const auto kind = static_cast<ReduceKind>(std::ranges::find(reduction_names, node.op()) - reduction_names);
  const DeviceTensor x = lowering.get_input(0);
  const int length = to_int32(RowGeometry(x.layout, is_reduced).within.element_count());
  add_reduction(lowering, kind, x, is_reduced, {kind == reduce_mean ? length : 1, kind == reduce_l2},
                lowering.allocate_output());
}

void lower_softmax(const NodeView& node, Lowering& lowering) {
  DeviceTensor x = lowering.get_input(0);
  if (!x.layout.is_dense()) x = lowering.get_dense_input(0);
  const DeviceTensor y = lowering.allocate_output();
  if (y.layout.element_count() == 0) return;
  const int64_t axis = normalize_axis(node.get_int("axis"), y.layout.rank());
  RowGeometry geometry(y.layout, mark_axes(y.layout.rank(), axis, axis + 1));
  geometry.select_lanes(lowering.get_target().device, y.layout.shape[axis]);
  Launch launch =
      geometry.make_launch(lowering.get_target(), "softmax", geometry.make_params(node.op() == "LogSoftmax"), {x}, y);
  launch.define("SOFTMAX", 1);
  lowering.add_launch(std::move(launch));
}

void lower_layer_norm(const NodeView& node, Lowering& lowering) {
  constexpr size_t scale_input = 1;
  const Inputs& inputs = node.inputs();
  const Shape& shape = node.get_output_shape();
  if (checked_product(shape) == 0) return;
  const int64_t rank = std::ssize(shape);
  const int64_t axis = normalize_axis(node.get_int("axis"), rank);
  RowGeometry geometry(Layout::make_dense(shape), mark_axes(rank, axis, rank));
  const int64_t length = geometry.within.element_count();
  geometry.has_adjacent_lanes = true;
  geometry.select_lanes(lowering.get_target().device, ceil_div(length, 4));

  // A scale or bias that is not one row, such as one for each channel, is applied in a launch of its own.
  const auto is_one_row = [&](size_t index) {
    if (!inputs.has(index)) return true;
    const std::span<const int64_t> dims = inputs.shape(index);
    return checked_product(dims) == length &&
           checked_product(dims.last(std::min<size_t>(dims.size(), rank - axis))) == length;
  };
  const bool is_fused = is_one_row(scale_input) && is_one_row(bias_input);
  std::vector<DeviceTensor> operands = {lowering.get_dense_input(0)};
  for (const size_t index : {scale_input, bias_input}) {
    operands.push_back(is_fused ? lowering.get_dense_input(index) : DeviceTensor{});
  }
  const DeviceTensor y = is_fused ? lowering.allocate_output() : lowering.allocate_temporary(shape);
  RowParams params = geometry.make_params(node.op() == "RMSNorm");
  params.epsilon = static_cast<float>(node.get_float("epsilon"));
  Launch launch = geometry.make_launch(lowering.get_target(), "layer_norm", params, std::move(operands), y);
  launch.define("LAYER_NORM", 1);
  launch.define("ALIGNED", length % 4 == 0);
  lowering.add_launch(std::move(launch));
  if (is_fused) return;

  Expression result(y);
  if (inputs.has(scale_input)) result = apply_binary(lowering, op_mul, result, lowering.get_expression(scale_input));
  if (inputs.has(bias_input)) result = apply_binary(lowering, op_add, result, lowering.get_expression(bias_input));
  lowering.set_output(std::move(result));
}

}  // namespace

void register_reductions(OpRegistry& registry) {
  for (const char* op : {"Softmax", "LogSoftmax"}) registry.add(op, {lower_softmax});
  for (const char* op : {"LayerNorm", "RMSNorm"}) registry.add(op, {lower_layer_norm});
  for (const std::string_view op : reduction_names) registry.add(op, {lower_reduce, all_but_first_input});
}

}  // namespace intarsia::opencl
