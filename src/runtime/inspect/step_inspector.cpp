#include "runtime/inspect/step_inspector.h"

#include <algorithm>

#include "base/error.h"
#include "runtime/execute/io_validation.h"

namespace intarsia::runtime {
namespace {

const Stage& get_last_stage(ExecutionContext& execution_context) {
  const BoundStage* bound = execution_context.executor() ? execution_context.executor()->last_stage() : nullptr;
  if (!bound) fail(ErrorCode::invalid_state, "the working memory has no steps to inspect; allocate it or run it first");
  return *bound->stage;
}

}  // namespace

StageInspector::StageInspector(ExecutionContext& execution_context)
    : execution_context_(execution_context),
      model_(execution_context.model()),
      stage_(get_last_stage(execution_context)) {}

StepBindings StageInspector::step(size_t step_index) const {
  INTARSIA_REQUIRE(step_index < step_count(), "there is no step {}: the program has {} steps", step_index,
                   step_count());
  const StepInfo& info = stage_.step_info[step_index];
  StepBindings bindings{info.kernel};
  for (const Node* node : info.nodes) bindings.nodes.push_back(model_.get_node_id(node));
  for (const BufferView& view : info.inputs) bindings.inputs.push_back(make_view_handle(view));
  for (const BufferView& view : info.outputs) bindings.outputs.push_back(make_view_handle(view));
  return bindings;
}

StepBindings StageInspector::step_of_node(uint32_t node_id) const {
  INTARSIA_REQUIRE(node_id < model_.nodes().size(), "there is no node {}: the model has {} nodes", node_id,
                   model_.nodes().size());
  const Node* node = model_.nodes()[node_id].first->node;
  for (size_t step_index = step_count(); step_index-- > 0;) {
    if (std::ranges::contains(stage_.step_info[step_index].nodes, node)) return step(step_index);
  }
  fail(ErrorCode::invalid_argument,
       "node {}, {}, has no step: it was folded, became a view, or ran in an earlier stage", node_id,
       node->get_label());
}

TensorHandle StageInspector::make_view_handle(const BufferView& view) const {
  TensorType type{view.dtype, view.layout.shape};
  const auto element_size = static_cast<int64_t>(size_of(view.dtype));
  if (type.element_count() == 0) return TensorHandle::owning(std::move(type));
  // Handles do not support negative strides, so a reversed axis is exposed in memory order.
  int64_t offset = view.layout.offset * element_size;
  std::vector<int64_t> strides;
  for (int64_t axis = 0; axis < type.rank(); ++axis) {
    const int64_t stride = view.layout.strides[axis] * element_size;
    offset += std::min<int64_t>(stride, 0) * (type.shape[axis] - 1);
    strides.push_back(std::abs(stride));
  }
  const Buffer* buffer = &stage_.buffers[view.buffer];
  if (buffer->kind == Buffer::Kind::imported) {
    buffer = &stage_.buffers[std::ranges::find(stage_.transfers, view.buffer, &Transfer::backend_buffer)->owner_buffer];
  }
  if (buffer->kind == Buffer::Kind::slot) return make_slot_handle(buffer->slot, std::move(type), offset, strides);
  if (buffer->kind == Buffer::Kind::constant) {
    auto* data = const_cast<std::byte*>(buffer->constant);  // Constants are step inputs, whose handles are const.
    return TensorHandle::borrow(std::move(type), data + offset, buffer->bytes - offset, strides);
  }
  const auto [arena, base_offset] = execution_context_.executor()->get_buffer_location(*buffer);
  return TensorHandle::planned(std::move(type), arena, base_offset + offset, strides,
                               model_.domains()[buffer->domain].factory);
}

TensorHandle StageInspector::make_slot_handle(SlotId slot, TensorType type, size_t offset,
                                              std::span<const int64_t> strides) const {
  if (const auto [storage, base_offset] = execution_context_.io_binder().get_storage(slot); storage) {
    return TensorHandle::planned(std::move(type), storage, base_offset + offset, strides);
  }
  const TensorSlot& tensor_slot = execution_context_.slots()[slot];
  if (!tensor_slot.data) return TensorHandle(std::move(type));
  if (tensor_slot.owned_storage && tensor_slot.data == tensor_slot.owned_storage->host_address()) {
    return TensorHandle::planned(std::move(type), tensor_slot.owned_storage, offset, strides);
  }
  return TensorHandle::borrow(std::move(type), tensor_slot.data + offset, tensor_slot.bytes - offset, strides);
}

TensorHandle StageInspector::make_io_handle(SlotId slot, const TensorType& declared) const {
  return make_slot_handle(slot, declared.with_shape(execution_context_.slots()[slot].shape), 0, {});
}

SlotId StageInspector::find_output_slot_id(const PortKey& key) const {
  return model_.inputs().size() + find_io_index(model_.outputs(), key, "output");
}

ConstTensorHandle StageInspector::input(const PortKey& key) const {
  const SlotId slot = find_io_index(model_.inputs(), key, "input");
  return make_io_handle(slot, model_.inputs()[slot].type);
}

ConstTensorHandle StageInspector::output(const PortKey& key) const {
  const SlotId slot = find_output_slot_id(key);
  return make_io_handle(slot, model_.outputs()[slot - model_.inputs().size()].type);
}

std::vector<Slot> StageInspector::input_slots(const PortKey& key) const {
  return find_step_slots(find_io_index(model_.inputs(), key, "input"), &StepInfo::inputs);
}

std::vector<Slot> StageInspector::output_slots(const PortKey& key) const {
  return find_step_slots(find_output_slot_id(key), &StepInfo::outputs);
}

std::vector<Slot> StageInspector::find_step_slots(SlotId slot, std::vector<BufferView> StepInfo::* operands) const {
  std::vector<Slot> found;
  for (size_t step = 0; step < step_count(); ++step) {
    const std::vector<BufferView>& views = stage_.step_info[step].*operands;
    for (size_t index = 0; index < views.size(); ++index) {
      if (stage_.buffers[views[index].buffer].slot == slot) found.push_back({step, index});
    }
  }
  return found;
}

}  // namespace intarsia::runtime
