#include "ops/shape/concat.h"

#include "backends/cpu/lowering.h"
#include "ir/shapes.h"

namespace intarsia::cpu {
namespace {

// Inputs that were computed directly into their slice of the output need no copy.
void lower_concat(const ShapedNode& node, Lowering& lowering) {
  const BufferView output = lowering.output(node.outputs[0], lowering.shape(node.outputs[0]));
  const int64_t axis = normalize_axis(node.node->op.as<ops::Concat>()->axis, output.layout.rank());
  int64_t offset = 0;
  for (const TensorId input : node.inputs) {
    const int64_t dim_size = lowering.shape(input)[axis];
    lowering.add_copy(lowering.input(input),
                      {output.buffer, output.dtype, output.layout.slice_axis(axis, offset, dim_size)});
    offset += dim_size;
  }
}

bool supports_concat(const Node& node) { return node.op.as<ops::Concat>() != nullptr; }

}  // namespace

extern constinit const KernelRegistration concat_registration = {supports_concat,
                                                                 make_stateless_op_kernel<lower_concat>};

}  // namespace intarsia::cpu
