#include <algorithm>
#include <cstdlib>

#include "backends/cpu/fused_elementwise.h"
#include "backends/cpu/lowering.h"

namespace intarsia::cpu {
namespace {

/// Fuses consecutive elementwise nodes that have the same output shape.
class FusedElementwiseBuilder {
 public:
  FusedElementwiseBuilder(Lowering& lowering, const Shape& shape) : lowering_(lowering), shape_(shape) {}

  /// Returns false, with no side effects, if `node` cannot be fused.
  bool try_add_node(const ShapedNode& node) {
    constexpr size_t max_values_per_node = 4;
    if (fused_.size() + max_values_per_node > FusedElementwise::capacity || node.outputs.size() != 1) return false;
    const TensorType& result = lowering_.type(node.outputs[0]);
    if (result.shape != shape_) return false;
    const ElementwiseKernel op_kernel =
        select_elementwise_kernel(node.node->op, Inputs(lowering_.operands(node)), lowering_.kernels());
    if (!op_kernel.fn || (op_kernel.has_table && find_value(results_, node.inputs[1]))) return false;

    FusedElementwise::Value operands[3];
    size_t count = 0;
    for (; count < op_kernel.operand_count; ++count) operands[count] = get_value(node.inputs[count]);
    if (op_kernel.has_table) {
      operands[count++] = fused_.add_table(lowering_.input(node.inputs[1], lowering_.shape(node.inputs[1])));
    }
    results_.push_back({node.outputs[0], fused_.add_op(op_kernel, {operands, count}, result.dtype)});
    return true;
  }

  void add_task() && {
    for (const auto& [tensor, value] : results_) {
      const bool is_last = tensor == results_.back().tensor;
      if (is_last || lowering_.is_used_later(tensor)) fused_.add_output(value, lowering_.output(tensor, shape_));
    }
    lowering_.add_task(std::move(fused_).make_task(lowering_.kernels()));
  }

 private:
  struct TensorValue {
    TensorId tensor;
    FusedElementwise::Value value;
  };

  static const TensorValue* find_value(const std::vector<TensorValue>& list, TensorId tensor) {
    const auto found = std::ranges::find(list, tensor, &TensorValue::tensor);
    return found == list.end() ? nullptr : &*found;
  }

  /// A chunk of such a view would read one element per cache line, whereas a copy transposes whole tiles.
  static bool is_large_transpose(Layout layout) {
    if (layout.rank() < 2 || std::abs(layout.strides.back()) < 16) return false;
    coalesce_axes({&layout, 1});
    return layout.rank() > 1 && layout.shape.back() > 64 && std::abs(layout.strides.back()) >= 16;
  }

  FusedElementwise::Value get_value(TensorId tensor) {
    if (const TensorValue* result = find_value(results_, tensor)) return result->value;
    if (const TensorValue* input = find_value(inputs_, tensor)) return input->value;
    BufferView view = lowering_.input(tensor);
    if (is_large_transpose(view.layout)) view = lowering_.input(tensor, lowering_.shape(tensor));
    view.layout = view.layout.broadcast_to(shape_);
    return inputs_.emplace_back(TensorValue{tensor, fused_.add_input(std::move(view))}).value;
  }

  Lowering& lowering_;
  const Shape& shape_;
  FusedElementwise fused_;
  std::vector<TensorValue> inputs_;
  std::vector<TensorValue> results_;
};

void lower_elementwise(const ShapedNode& node, Lowering& lowering) {
  FusedElementwiseBuilder builder(lowering, lowering.shape(node.outputs[0]));
  if (!builder.try_add_node(node)) return lowering.add_reference_task(node);
  while (lowering.next_node() && builder.try_add_node(*lowering.next_node())) lowering.consume_next_node();
  std::move(builder).add_task();
}

bool supports_elementwise(const Node& node) {
  return select_elementwise_kernel(node.op, Inputs(node.operands()), *kernels::get_supported_kernels().front()).fn !=
         nullptr;
}

}  // namespace

extern constinit const KernelRegistration elementwise_registration = {supports_elementwise,
                                                                      make_stateless_op_kernel<lower_elementwise>};

}  // namespace intarsia::cpu
