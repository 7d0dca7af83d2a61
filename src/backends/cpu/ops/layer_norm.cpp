#include "ops/nn/layer_norm.h"

#include <algorithm>

#include "backends/cpu/reduction_task.h"
#include "base/checked_math.h"
#include "ir/shapes.h"

namespace intarsia::cpu {
namespace {

void lower_layer_norm(const ShapedNode& node, Lowering& lowering) {
  const auto& op = *node.node->op.as<ops::LayerNorm>();
  const TensorType& x = lowering.type(node.inputs[0]);
  const int64_t axis = normalize_axis(op.axis, x.rank());
  const auto varies_along_outer_axes = [&](size_t input) {
    if (!node.has_input(input)) return false;
    const Shape& shape = lowering.shape(node.inputs[input]);
    const int64_t outer_axes = std::max<int64_t>(std::ssize(shape) - (x.rank() - axis), 0);
    return checked_product(std::span(shape).first(outer_axes)) != 1;
  };
  if (x.dtype != DataType::float32 || varies_along_outer_axes(1) || varies_along_outer_axes(2)) {
    return lowering.add_reference_task(node);
  }

  Shape normalized_shape = x.shape;
  std::fill_n(normalized_shape.begin(), axis, 1);
  const int64_t length = checked_product(normalized_shape);
  const Shape shape = axis == x.rank() - 1 ? get_row_shape(x.shape) : Shape{x.element_count() / length, 1, length};
  Task task{.name = "layer_norm",
            .inputs = {lowering.input(node.inputs[0], shape)},
            .outputs = {lowering.output(node.outputs[0], shape)},
            .rows = shape[0],
            .cycles = shape[0] * shape[1] * (30 + 3 * length / lowering.kernels().lanes),
            .is_row_wise = true,
            .whole_inputs = 0b110,
            .in_place_inputs = 1};
  for (const size_t input : {1, 2}) {
    if (!node.has_input(input)) continue;
    BufferView view = lowering.input(node.inputs[input]);
    view.layout = view.layout.broadcast_to(normalized_shape);
    task.inputs.push_back(lowering.ensure_layout(view, {length}));
  }
  task.kernel = make_kernel([pixels = RowReduceIterator(task.inputs[0].layout, task.outputs[0].layout), op,
                             has_scale = node.has_input(1), has_bias = node.has_input(2),
                             normalize = lowering.kernels().reduce.normalize_rows](const KernelArgs& args, Range rows,
                                                                                   Range /*column_blocks*/) {
    const kernels::LayerNormParams normalization{has_scale ? args.input<float>(1) : nullptr,
                                                 has_bias ? args.input<float>(has_scale ? 2 : 1) : nullptr,
                                                 static_cast<float>(op.epsilon), !op.rms};
    pixels.for_each(args, rows, [&](const kernels::ReduceParams& params) { normalize(params, normalization); });
  });
  lowering.add_task(std::move(task));
}

bool supports_layer_norm(const Node& node) {
  return node.op.as<ops::LayerNorm>() && node.inputs[0]->type.dtype == DataType::float32;
}

}  // namespace

extern constinit const KernelRegistration layer_norm_registration = {supports_layer_norm,
                                                                     make_stateless_op_kernel<lower_layer_norm>};

}  // namespace intarsia::cpu
