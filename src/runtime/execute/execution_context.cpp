#include "runtime/execute/execution_context.h"

#include <algorithm>

#include "base/denormals.h"

namespace intarsia::runtime {

ExecutionContext::ExecutionContext(std::shared_ptr<const CompiledModel> model, std::shared_ptr<HostArena> shared_arena)
    : model_(std::move(model)),
      shared_arena_(std::move(shared_arena)),
      layout_(model_->graph()),
      slots_(layout_.first_free),
      io_binder_(*model_, slots_) {}

Results ExecutionContext::run(std::span<const InputBinding> inputs, std::span<const OutputBinding> outputs,
                              const RunOptions& options) {
  const ExclusiveUseGuard guard = lock_or_throw();
  return with_arena_lock([&] { return run_locked(inputs, outputs, options); });
}

Results ExecutionContext::run_locked(std::span<const InputBinding> inputs, std::span<const OutputBinding> outputs,
                                     const RunOptions& options) {
  struct BindingGuard {
    IoBinder& io_binder;
    ~BindingGuard() { io_binder.end_run(); }
  } const binding_guard{io_binder_};

  if (options.report) *options.report = {};
  if (executor_) executor_->clear_last_stage();
  io_binder_.begin_run(inputs, outputs, options, shared_arena_ ? shared_arena_->storage().get() : nullptr);
  prepare_run();
  {
    const FlushDenormals flush;
    executor_->run(options);
  }
  Results results = io_binder_.collect_outputs();
  state_location_ = StateLocation::next;
  return results;
}

/// Acquires the resources of a run, except its arenas, and initializes or advances the states.
void ExecutionContext::prepare_run() {
  if (!executor_) executor_.emplace(*model_, slots_, io_binder_, shared_arena_.get());
  const std::vector<State>& states = model_->graph().states();
  for (size_t i = 0; i < states.size(); ++i) {
    TensorSlot& current = slots_[layout_.first_state + i];
    TensorSlot& next = slots_[layout_.first_next_state + i];
    const bool is_updated = states[i].next != states[i].current;
    if (state_location_ == StateLocation::unset) {
      const Tensor& initial = *model_->initial_states()[i];
      current.assign(model_->slot_factory(), initial.type().shape, {initial.ref().data(), initial.type().byte_size()});
      if (is_updated) next.use_owned_storage(model_->slot_factory(), current.bytes);
    } else if (state_location_ == StateLocation::next && is_updated) {
      std::swap(current, next);
    }
  }
  state_location_ = StateLocation::current;
}

void ExecutionContext::allocate(std::span<const InputShape> shapes) {
  std::shared_ptr<const Stage> stage = model_->get_first_stage(shapes);
  io_binder_.clear_bindings();
  for (SlotId slot = 0; slot < layout_.first_output; ++slot) {
    const TensorInfo& input = model_->inputs()[slot];
    const auto input_shape = std::ranges::find(shapes, input.name, &InputShape::name);
    slots_[slot].shape = input_shape != shapes.end() ? input_shape->shape : input.type.shape;
  }
  prepare_run();
  with_arena_lock([&] { executor_->prepare(std::move(stage)); });
}

void ExecutionContext::free() {
  executor_.reset();
  slots_.resize(layout_.first_free);
  for (SlotId slot = 0; slot < layout_.first_state; ++slot) slots_[slot] = {};
}

void ExecutionContext::reset() { state_location_ = StateLocation::unset; }

size_t ExecutionContext::nbytes() const {
  size_t total = executor_ ? executor_->nbytes() : 0;
  if (executor_ && shared_arena_) total += shared_arena_->size();
  for (const TensorSlot& slot : slots_) total += slot.owned_bytes();
  return total;
}

}  // namespace intarsia::runtime
