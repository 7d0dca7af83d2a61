#include "ops/indexing/one_hot.h"

#include "backends/cpu/lowering.h"
#include "backends/cpu/strided_copy.h"
#include "ops/support/element_iteration.h"

namespace intarsia::cpu {
namespace {

void lower_one_hot(const ShapedNode& node, Lowering& lowering) {
  const auto& op = *node.node->op.as<ops::OneHot>();
  const TensorType& indices = lowering.type(node.inputs[0]);
  const TensorType& y = lowering.type(node.outputs[0]);
  if (indices.dtype != DataType::int32 && indices.dtype != DataType::int64) return lowering.add_reference_task(node);
  const int64_t count = y.element_count();
  const int64_t size = size_of(y.dtype);
  auto kernel = make_kernel([=, wrap_negative = op.wrap_negative, is_int32 = indices.dtype == DataType::int32,
                             split = ops::AxisDecomposition(y.shape, op.axis),
                             fill = StridedCopy({{count}, {0}}, Layout::make_dense({count}), size, lowering.kernels())](
                                const KernelArgs& args, Range /*rows*/, Range /*column_blocks*/) {
    const auto* off_on_values = args.input<std::byte>(1);
    fill.run(off_on_values, args.output<std::byte>(), count);
    split.for_each_outer_inner([&](int64_t outer, int64_t inner) {
      const int64_t offset = outer * split.inner + inner;
      int64_t hot_index = is_int32 ? args.input<int32_t>(0)[offset] : args.input<int64_t>(0)[offset];
      if (hot_index < 0 && wrap_negative) hot_index += split.axis_size;
      if (hot_index < 0 || hot_index >= split.axis_size) return;
      std::memcpy(args.output<std::byte>() + split.at(outer, hot_index, inner) * size, off_on_values + size, size);
    });
  });
  lowering.add_task(
      {.name = "one_hot",
       .kernel = std::move(kernel),
       .inputs = {lowering.input(node.inputs[0], {indices.element_count()}), lowering.input(node.inputs[2], {2})},
       .outputs = {lowering.output(node.outputs[0], {count})},
       .cycles = count * size / 32});
}

bool supports_one_hot(const Node& node) { return node.op.as<ops::OneHot>() != nullptr; }

}  // namespace

extern constinit const KernelRegistration one_hot_registration = {supports_one_hot,
                                                                  make_stateless_op_kernel<lower_one_hot>};

}  // namespace intarsia::cpu
