#include "intarsia/working_memory.h"

#include "base/error.h"
#include "runtime/exception_translation.h"
#include "runtime/inspect/step_inspector.h"

namespace intarsia {
namespace {

template <typename Function>
auto with_context_lock(runtime::ExecutionContext& execution_context, const Function& function) {
  const runtime::ExclusiveUseGuard guard = execution_context.lock_or_throw();
  return runtime::translate_exceptions([&] { return function(execution_context); });
}

template <typename Result, typename... Parameters, typename... Arguments>
Result call_inspector(runtime::ExecutionContext& execution_context,
                      Result (runtime::StageInspector::*method)(Parameters...) const, const Arguments&... arguments) {
  return with_context_lock(execution_context, [&](runtime::ExecutionContext& locked) {
    return locked.with_arena_lock([&] { return (runtime::StageInspector(locked).*method)(arguments...); });
  });
}

}  // namespace

Arena::Arena() : arena_(std::make_shared<runtime::HostArena>()) {}
Arena::Arena(std::span<std::byte> bytes) : arena_(std::make_shared<runtime::HostArena>(bytes)) {}
size_t Arena::nbytes() const { return arena_->size(); }

runtime::ExecutionContext& WorkingMemory::execution_context() const {
  if (!execution_context_) fail(ErrorCode::invalid_state, "the working memory has been moved from");
  return *execution_context_;
}

Model WorkingMemory::model() const {
  execution_context();
  return Model(model_);
}

void WorkingMemory::allocate(ListRef<InputShape> shapes) {
  with_context_lock(execution_context(), [&](runtime::ExecutionContext& locked) { locked.allocate(shapes); });
}

void WorkingMemory::free() {
  with_context_lock(execution_context(), [](runtime::ExecutionContext& locked) { locked.free(); });
}

bool WorkingMemory::is_allocated() const {
  return with_context_lock(execution_context(),
                           [](runtime::ExecutionContext& locked) { return locked.executor() != nullptr; });
}

size_t WorkingMemory::nbytes() const {
  return with_context_lock(execution_context(), [](runtime::ExecutionContext& locked) { return locked.nbytes(); });
}

void WorkingMemory::reset() {
  with_context_lock(execution_context(), [](runtime::ExecutionContext& locked) { locked.reset(); });
}

ImportId WorkingMemory::import_input(PortKey input, ConstTensorHandle buffer) {
  return with_context_lock(execution_context(), [&](runtime::ExecutionContext& locked) {
    return locked.io_binder().import_input(input, std::move(buffer));
  });
}

ImportId WorkingMemory::import_output(PortKey output, TensorHandle buffer) {
  return with_context_lock(execution_context(), [&](runtime::ExecutionContext& locked) {
    return locked.io_binder().import_output(output, std::move(buffer));
  });
}

void WorkingMemory::clear_import(ImportId id) {
  with_context_lock(execution_context(),
                    [&](runtime::ExecutionContext& locked) { locked.io_binder().clear_import(id); });
}

void WorkingMemory::clear_imports() {
  with_context_lock(execution_context(), [](runtime::ExecutionContext& locked) { locked.io_binder().clear_imports(); });
}

void WorkingMemory::sync_outputs() {
  with_context_lock(execution_context(), [](runtime::ExecutionContext& locked) {
    if (locked.executor()) locked.executor()->finish_backends();
  });
}

size_t WorkingMemory::step_count() const {
  return call_inspector(execution_context(), &runtime::StageInspector::step_count);
}

StepBindings WorkingMemory::step(size_t position) const {
  return call_inspector(execution_context(), &runtime::StageInspector::step, position);
}

StepBindings WorkingMemory::step_of_node(uint32_t node_id) const {
  return call_inspector(execution_context(), &runtime::StageInspector::step_of_node, node_id);
}

ConstTensorHandle WorkingMemory::input(PortKey input) const {
  return call_inspector(execution_context(), &runtime::StageInspector::input, input);
}

ConstTensorHandle WorkingMemory::output(PortKey output) const {
  return call_inspector(execution_context(), &runtime::StageInspector::output, output);
}

std::vector<Slot> WorkingMemory::input_slots(PortKey input) const {
  return call_inspector(execution_context(), &runtime::StageInspector::input_slots, input);
}

std::vector<Slot> WorkingMemory::output_slots(PortKey output) const {
  return call_inspector(execution_context(), &runtime::StageInspector::output_slots, output);
}

}  // namespace intarsia
