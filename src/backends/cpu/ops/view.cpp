#include "backends/cpu/lowering.h"

namespace intarsia::cpu {
namespace {

void lower_view(const ShapedNode& node, Lowering& lowering) {
  const std::vector<Operand> operands = lowering.operands(node);
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    const TensorId tensor = node.outputs[i];
    const TensorType& type = lowering.type(tensor);
    if (type.element_count() == 0) {
      lowering.output(tensor, type.shape);
      continue;
    }
    BufferView view = lowering.input(node.inputs[0]);
    view.layout = node.node->op.view(Inputs(operands), view.layout, i);
    view.dtype = type.dtype;
    if (std::optional<Layout> layout = view.layout.try_reshape(type.shape)) {
      lowering.set_view(tensor, {view.buffer, view.dtype, std::move(*layout)});
    } else {
      lowering.add_copy(view, lowering.output(tensor, view.layout.shape));
    }
  }
}

bool supports_view(const Node& node) { return node.op.is_view(); }

}  // namespace

extern constinit const KernelRegistration view_registration = {supports_view, make_stateless_op_kernel<lower_view>};

}  // namespace intarsia::cpu
