#include "ops/reduction/reduce.h"

#include "backends/cpu/reduction_task.h"
#include "ir/shapes.h"
#include "ops/nn/softmax.h"
#include "ops/reduction/argminmax.h"

namespace intarsia::cpu {
namespace {

const kernels::ReduceFunctions* select_reduce_kind(ops::ReduceKind kind, DataType dtype,
                                                   const kernels::ReduceKernels& reduce_kernels) {
  if (dtype != DataType::float32) return nullptr;
  switch (kind) {
    case ops::ReduceKind::sum: return &reduce_kernels.sum;
    case ops::ReduceKind::mean: return &reduce_kernels.mean;
    case ops::ReduceKind::min: return &reduce_kernels.min;
    case ops::ReduceKind::max: return &reduce_kernels.max;
    case ops::ReduceKind::product: return &reduce_kernels.product;
    case ops::ReduceKind::l1: return &reduce_kernels.l1;
    case ops::ReduceKind::l2: return &reduce_kernels.l2;
    case ops::ReduceKind::sum_square: return &reduce_kernels.sum_square;
    default: return nullptr;
  }
}

/// Returns null if `op` has no reduction kernel for `dtype`.
const kernels::ReduceFunctions* select_reduce_function(const Op& op, DataType dtype,
                                                       const kernels::ReduceKernels& reduce_kernels) {
  if (const auto* reduce = op.as<ops::Reduce>()) return select_reduce_kind(reduce->kind, dtype, reduce_kernels);
  if (const auto* softmax = op.as<ops::Softmax>(); softmax && dtype == DataType::float32) {
    return softmax->log ? &reduce_kernels.log_softmax : &reduce_kernels.softmax;
  }
  const auto* argminmax = op.as<ops::ArgMinMax>();
  return argminmax && !argminmax->select_last_index ? reduce_kernels.select_argminmax(dtype, argminmax->largest)
                                                    : nullptr;
}

/// Whether reducing the partial results of equal-sized parts equals reducing the whole.
bool is_decomposable(ops::ReduceKind kind) {
  using enum ops::ReduceKind;
  return kind == sum || kind == mean || kind == min || kind == max;
}

void lower_reduction(const ShapedNode& node, Lowering& lowering) {
  const Op& op = node.node->op;
  const TensorType& x = lowering.type(node.inputs[0]);
  const kernels::ReduceFunctions* function = select_reduce_function(op, x.dtype, lowering.kernels().reduce);
  if (!function || x.element_count() == 0) return lowering.add_reference_task(node);
  const BufferView input = lowering.input(node.inputs[0]);
  const auto get_output = [&](const Shape& shape) { return lowering.output(node.outputs[0], shape); };
  if (const auto* reduce = op.as<ops::Reduce>()) {
    const std::vector<bool> axes = *reduce->get_reduced_axes(Inputs(lowering.operands(node)));
    if (is_decomposable(reduce->kind) && axes == std::vector{false, true, true, false})
      return add_global_pool_tasks(*function, input, get_output, lowering);
    return add_reduction_task({"reduce", *function}, axes, input, get_output, lowering);
  }
  const auto* softmax = op.as<ops::Softmax>();
  const int64_t axis = normalize_axis(softmax ? softmax->axis : op.as<ops::ArgMinMax>()->axis, x.rank());
  std::vector<bool> axes(x.rank());
  axes[axis] = true;
  if (softmax) return add_reduction_task({"softmax", *function, true, 10}, axes, input, get_output, lowering);
  if (x.shape[axis] > kernels::ReduceKernels::max_argminmax_length) return lowering.add_reference_task(node);
  add_reduction_task({"arg_extreme", *function, false, 3}, axes, input, get_output, lowering);
}

bool supports_reduction(const Node& node) {
  const Value* x = node.input(0);
  return x && select_reduce_function(node.op, x->type.dtype, kernels::get_supported_kernels().front()->reduce);
}

}  // namespace

extern constinit const KernelRegistration reduce_registration = {supports_reduction,
                                                                 make_stateless_op_kernel<lower_reduction>};

}  // namespace intarsia::cpu
