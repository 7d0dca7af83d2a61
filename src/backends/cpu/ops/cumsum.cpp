#include "ops/reduction/cumsum.h"

#include "backends/cpu/lowering.h"
#include "ops/support/element_iteration.h"

namespace intarsia::cpu {
namespace {

/// Operands are contiguous [outer, axis, inner]. Integers are summed as unsigned, so that overflow wraps.
template <typename T>
std::unique_ptr<Kernel> make_cumsum_kernel(const ops::Cumulative& op, const ops::AxisDecomposition& split) {
  return make_kernel([=](const KernelArgs& args, Range rows, Range /*column_blocks*/) {
    const int64_t inner = split.inner;
    const int64_t step = op.reverse ? -inner : inner;
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      const int64_t first = split.at(row, op.reverse ? split.axis_size - 1 : 0, 0);
      const T* x = args.input<T>(0) + first;
      T* y = args.output<T>() + first;
      for (int64_t i = 0; i < inner; ++i) y[i] = op.exclusive ? T{} : T{} + x[i];
      const int64_t lag = op.exclusive ? step : 0;
      if (inner == 1) {
        T sum = *y;
        for (int64_t offset = step; offset != split.axis_size * step; offset += step)
          y[offset] = sum += x[offset - lag];
        continue;
      }
      for (int64_t offset = step; offset != split.axis_size * step; offset += step) {
        for (int64_t i = offset; i < offset + inner; ++i) y[i] = y[i - step] + x[i - lag];
      }
    }
  });
}

bool is_cumsum_type(DataType dtype) {
  return dtype == DataType::float32 || dtype == DataType::int32 || dtype == DataType::int64;
}

void lower_cumsum(const ShapedNode& node, Lowering& lowering) {
  const auto& op = *node.node->op.as<ops::Cumulative>();
  const TensorType& x = lowering.type(node.inputs[0]);
  if (!is_cumsum_type(x.dtype) || !lowering.operand(node.inputs[1]).data) return lowering.add_reference_task(node);
  const ops::AxisDecomposition split(x.shape, Inputs(lowering.operands(node))[1].get_int64(0));
  const int64_t count = x.element_count();
  lowering.add_task({.name = "cumulative",
                     .kernel = x.dtype == DataType::float32 ? make_cumsum_kernel<float>(op, split)
                               : x.dtype == DataType::int32 ? make_cumsum_kernel<uint32_t>(op, split)
                                                            : make_cumsum_kernel<uint64_t>(op, split),
                     .inputs = {lowering.input(node.inputs[0], {count})},
                     .outputs = {lowering.output(node.outputs[0], {count})},
                     .rows = split.outer,
                     .cycles = 2 * count});
}

bool supports_cumsum(const Node& node) {
  const auto* op = node.op.as<ops::Cumulative>();
  return op && !op->product && is_cumsum_type(node.inputs[0]->type.dtype);
}

}  // namespace

extern constinit const KernelRegistration cumsum_registration = {supports_cumsum,
                                                                 make_stateless_op_kernel<lower_cumsum>};

}  // namespace intarsia::cpu
