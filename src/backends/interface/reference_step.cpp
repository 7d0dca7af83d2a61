#include "backends/interface/reference_step.h"

#include <array>
#include <memory_resource>

namespace intarsia {
namespace {

class ReferenceStep final : public Step {
 public:
  struct OperandLocation {
    BufferId buffer;
    size_t offset;
  };

  ReferenceStep(const Op& op, std::vector<Operand> inputs, std::vector<const TensorType*> outputs,
                std::vector<OperandLocation> locations)
      : op_(op), inputs_(std::move(inputs)), outputs_(std::move(outputs)), locations_(std::move(locations)) {}

  void run(const StepContext& context) const override {
    run_reference_kernel(op_, inputs_, outputs_,
                         [&](size_t i) { return context.buffers[locations_[i].buffer] + locations_[i].offset; });
  }

 private:
  const Op& op_;
  std::vector<Operand> inputs_;
  std::vector<const TensorType*> outputs_;
  std::vector<OperandLocation> locations_;
};

}  // namespace

void run_reference_kernel(const Op& op, std::span<const Operand> inputs, std::span<const TensorType* const> outputs,
                          FunctionRef<std::byte*(size_t)> get_address) {
  std::array<std::byte, 512> stack_buffer;  // Fits 32 tensors, so most nodes need no heap allocation.
  std::pmr::monotonic_buffer_resource memory(stack_buffer.data(), stack_buffer.size(), std::pmr::new_delete_resource());
  std::pmr::vector<Operand> operands(inputs.begin(), inputs.end(), &memory);
  std::pmr::vector<TensorRef> results(&memory);
  results.reserve(outputs.size());
  size_t operand_index = 0;
  for (Operand& operand : operands) {
    if (operand.type && !operand.data) operand.data = get_address(operand_index++);
  }
  for (const TensorType* type : outputs) results.emplace_back(*type, get_address(operand_index++));
  op.evaluate(Inputs(operands), results);
}

void add_reference_step(ProgramBuilder& program, const ShapedNode& node, FunctionRef<BufferView(TensorId)> get_view) {
  StepInfo info{.kernel = "reference", .nodes = {node.node}};
  std::vector<ReferenceStep::OperandLocation> locations;
  const auto add_operand = [&](TensorId tensor, std::vector<BufferView>& views) {
    const BufferView& view = views.emplace_back(get_view(tensor));
    locations.push_back({view.buffer, view.layout.offset * size_of(view.dtype)});
  };
  for (const TensorId tensor : node.inputs) {
    if (tensor != no_tensor && !program.operand(tensor).data) add_operand(tensor, info.inputs);
  }
  std::vector<const TensorType*> outputs;
  for (const TensorId tensor : node.outputs) {
    add_operand(tensor, info.outputs);
    outputs.push_back(&program.type(tensor));
  }
  program.add_step(
      std::make_unique<ReferenceStep>(node.node->op, program.operands(node), std::move(outputs), std::move(locations)),
      std::move(info));
}

}  // namespace intarsia
