#pragma once

#include "runtime/execute/execution_context.h"

namespace intarsia::runtime {

/// Exposes, as tensor handles, the stage that an execution context last ran or prepared. The execution context must be
/// locked.
class StageInspector {
 public:
  /// Throws ErrorCode::invalid_state if there is no such stage.
  explicit StageInspector(ExecutionContext& execution_context);

  size_t step_count() const { return stage_.steps.size(); }
  StepBindings step(size_t step_index) const;
  StepBindings step_of_node(uint32_t node_id) const;

  ConstTensorHandle input(const PortKey& key) const;
  ConstTensorHandle output(const PortKey& key) const;
  std::vector<Slot> input_slots(const PortKey& key) const;
  std::vector<Slot> output_slots(const PortKey& key) const;

 private:
  SlotId find_output_slot_id(const PortKey& key) const;
  TensorHandle make_view_handle(const BufferView& view) const;
  TensorHandle make_slot_handle(SlotId slot, TensorType type, size_t offset, std::span<const int64_t> strides) const;
  TensorHandle make_io_handle(SlotId slot, const TensorType& declared) const;
  std::vector<Slot> find_step_slots(SlotId slot, std::vector<BufferView> StepInfo::* operands) const;

  ExecutionContext& execution_context_;
  const CompiledModel& model_;
  const Stage& stage_;
};

}  // namespace intarsia::runtime
