#pragma once

#include "runtime/execute/exclusive_use_guard.h"
#include "runtime/execute/executor.h"

namespace intarsia::runtime {

/// The execution context behind a WorkingMemory. Call `lock_or_throw` before any method except `run`.
class ExecutionContext {
 public:
  explicit ExecutionContext(std::shared_ptr<const CompiledModel> model,
                            std::shared_ptr<HostArena> shared_arena = nullptr);

  const CompiledModel& model() const { return *model_; }

  Results run(std::span<const InputBinding> inputs, std::span<const OutputBinding> outputs, const RunOptions& options);

  ExclusiveUseGuard lock_or_throw() {
    return {in_use_, "the working memory is in use; use one per thread or stream, or serialize the calls"};
  }

  void allocate(std::span<const InputShape> shapes);
  void free();
  void reset();
  size_t nbytes() const;

  IoBinder& io_binder() { return io_binder_; }
  const std::vector<TensorSlot>& slots() const { return slots_; }
  /// Null while nothing is allocated.
  Executor* executor() { return executor_ ? &*executor_ : nullptr; }
  /// Calls `function` with the shared arena, if any, locked.
  template <typename Function>
  auto with_arena_lock(const Function& function) {
    if (!shared_arena_) return function();
    const ExclusiveUseGuard guard = shared_arena_->lock_or_throw();
    return function();
  }

 private:
  void prepare_run();
  Results run_locked(std::span<const InputBinding> inputs, std::span<const OutputBinding> outputs,
                     const RunOptions& options);

  std::shared_ptr<const CompiledModel> model_;
  std::shared_ptr<HostArena> shared_arena_;
  SlotLayout layout_;
  std::vector<TensorSlot> slots_;
  IoBinder io_binder_;
  std::optional<Executor> executor_;
  std::atomic<bool> in_use_ = false;
  /// Which slots hold the latest states. States are double-buffered, so a failed run leaves them unchanged.
  enum class StateLocation : uint8_t { unset, current, next } state_location_ = StateLocation::unset;
};

}  // namespace intarsia::runtime
