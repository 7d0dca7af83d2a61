#pragma once

#include "runtime/execute/execution_context.h"

namespace intarsia::runtime {

/// The execution contexts for runs without RunOptions::memory. A stateful model has one, and its runs are serialized.
class ExecutionContextPool {
 public:
  explicit ExecutionContextPool(std::shared_ptr<const CompiledModel> model);
  ~ExecutionContextPool();

  Results run(std::span<const InputBinding> inputs, std::span<const OutputBinding> outputs, const RunOptions& options);

 private:
  /// Each thread starts probing at its own entry, on a separate cache line, so warm runs do not contend.
  struct alignas(64) PoolEntry {
    std::atomic<ExecutionContext*> idle = nullptr;
  };

  ExecutionContext* acquire(size_t start_index);
  void release(ExecutionContext* execution_context, size_t start_index) noexcept;

  std::shared_ptr<const CompiledModel> model_;
  std::vector<PoolEntry> entries_;  // The size is a power of two.
  std::unique_ptr<ExecutionContext> stateful_context_;
  std::timed_mutex state_mutex_;
};

}  // namespace intarsia::runtime
