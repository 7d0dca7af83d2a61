#include <utility>

#include "backends/cpu/lowering.h"
#include "base/checked_math.h"
#include "ops/indexing/gather_scatter.h"
#include "ops/support/operand_checks.h"

namespace intarsia::cpu {
namespace {

/// For `x` of shape [outer, axis, inner], and indices that differ from it only in the axis size.
template <typename Element>
void gather_elements(const KernelArgs& args, const Shape& x, int64_t count) {
  const auto* source = args.input<Element>(0);
  const auto* indices = args.input<int64_t>(1);
  auto* target = args.output<Element>();
  const int64_t dim_size = x[1];
  const int64_t inner = x[2];
  for (int64_t outer = x[0]; outer > 0; --outer, source += dim_size * inner) {
    for (int64_t column = 0; column < inner; ++column) {
      for (int64_t i = column; i < count * inner; i += inner)
        target[i] = source[ops::wrap_index(indices[i], dim_size) * inner + column];
    }
    indices += count * inner;
    target += count * inner;
  }
}

void lower_gather_elements(const ShapedNode& node, Lowering& lowering) {
  const TensorType& indices = lowering.type(node.inputs[1]);
  BufferView x = lowering.input(node.inputs[0]);
  const int64_t size = size_of(x.dtype);
  if (indices.dtype != DataType::int64 || size < 4 || x.layout.element_count() == 0)
    return lowering.add_reference_task(node);
  const int64_t axis = normalize_axis(node.node->op.as<ops::GatherElements>()->axis, indices.rank());
  const int64_t dim_size = std::exchange(x.layout.shape, indices.shape)[axis];
  x.layout.shape[axis] = dim_size;
  const std::span shape(indices.shape);
  const int64_t count = indices.element_count();
  lowering.add_task(
      {.name = "gather",
       .kernel = make_kernel(
           [gather = size == 4 ? gather_elements<uint32_t> : gather_elements<uint64_t>,
            split_shape = Shape{checked_product(shape.first(axis)), dim_size, checked_product(shape.subspan(axis + 1))},
            index_count = shape[axis]](const KernelArgs& args, Range /*rows*/, Range /*column_blocks*/) {
             gather(args, split_shape, index_count);
           }),
       .inputs = {lowering.ensure_layout(x, {x.layout.element_count()}), lowering.input(node.inputs[1], {count})},
       .outputs = {lowering.output(node.outputs[0], {count})},
       .cycles = 2 * count});
}

bool supports_gather_elements(const Node& node) { return node.op.as<ops::GatherElements>() != nullptr; }

}  // namespace

extern constinit const KernelRegistration gather_elements_registration = {
    supports_gather_elements, make_stateless_op_kernel<lower_gather_elements>};

}  // namespace intarsia::cpu
