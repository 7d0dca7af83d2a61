#include <cstring>

#include "backends/cpu/index_selection.h"
#include "backends/cpu/lowering.h"
#include "backends/cpu/strided_copy.h"
#include "ops/indexing/gather_scatter.h"

namespace intarsia::cpu {
namespace {

/// Slice assignment: copies x (in place if x is dead afterward), then copies the updates into the slice.
void lower_scatter(const ShapedNode& node, Lowering& lowering) {
  const Shape& shape = lowering.shape(node.inputs[0]);
  const Operand indices = lowering.operand(node.inputs[1]);
  if (!is_index_type(indices.type->dtype) || indices.type->element_count() == 0)
    return lowering.add_reference_task(node);
  const Selection selection(node.node->op, std::ssize(shape), indices.type->shape);
  const Layout dense = Layout::make_dense(shape);
  std::optional<Layout> slice = selection.try_make_view(dense, indices, true);
  if (!slice) return lowering.add_reference_task(node);

  const int64_t count = dense.element_count();
  const int64_t size = size_of(lowering.type(node.inputs[0]).dtype);
  const BufferView updates = lowering.input(node.inputs[2]);
  Layout layouts[] = {updates.layout, *slice};
  coalesce_axes(layouts);
  lowering.add_task(
      {.name = "scatter",
       .kernel = make_kernel([bytes = count * size, offset = slice->offset * size, rows = layouts[0].shape[0],
                              assign = StridedCopy(layouts[0], layouts[1], size, lowering.kernels())](
                                 const KernelArgs& args, Range /*rows*/, Range /*column_blocks*/) {
         auto* y = args.output<std::byte>();
         if (args.input<std::byte>(0) != y) std::memcpy(y, args.input<std::byte>(0), bytes);
         assign.run(args.input<std::byte>(1), y + offset, rows);
       }),
       .inputs = {lowering.input(node.inputs[0], {count}), updates},
       .outputs = {lowering.output(node.outputs[0], {count})},
       .cycles = count * size / 32,
       .in_place_inputs = 1});
}

bool supports_scatter(const Node& node) {
  const auto* scatter = node.op.as<ops::ScatterND>();
  return scatter && !scatter->reduction;
}

}  // namespace

extern constinit const KernelRegistration scatter_registration = {supports_scatter,
                                                                  make_stateless_op_kernel<lower_scatter>};

}  // namespace intarsia::cpu
