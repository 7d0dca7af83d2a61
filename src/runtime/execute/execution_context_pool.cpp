#include "runtime/execute/execution_context_pool.h"

#include <pthread.h>

#include <algorithm>
#include <bit>

#include "base/hash.h"
#include "runtime/execute/cancellation.h"

namespace intarsia::runtime {

ExecutionContextPool::ExecutionContextPool(std::shared_ptr<const CompiledModel> model)
    : model_(std::move(model)), entries_(std::bit_ceil(std::max(32U, 2U * model_->environment().cpu_count()))) {
  if (!model_->graph().states().empty()) stateful_context_ = std::make_unique<ExecutionContext>(model_);
}

ExecutionContextPool::~ExecutionContextPool() {
  for (PoolEntry& entry : entries_) delete entry.idle.load();
}

Results ExecutionContextPool::run(std::span<const InputBinding> inputs, std::span<const OutputBinding> outputs,
                                  const RunOptions& options) {
  if (stateful_context_) {
    std::unique_lock lock(state_mutex_, std::try_to_lock);
    while (!lock && !lock.try_lock_for(cancellation_poll_interval)) throw_if_cancelled(options);
    return stateful_context_->run(inputs, outputs, options);
  }
  const size_t start_index = combine_hash(0, std::hash<pthread_t>()(pthread_self())) >> 32;
  const auto deleter = [&](ExecutionContext* execution_context) { release(execution_context, start_index); };
  const std::unique_ptr<ExecutionContext, decltype(deleter)> execution_context(acquire(start_index), deleter);
  return execution_context->run(inputs, outputs, options);
}

ExecutionContext* ExecutionContextPool::acquire(size_t start_index) {
  for (size_t i = 0; i < entries_.size(); ++i) {
    std::atomic<ExecutionContext*>& idle = entries_[(start_index + i) & (entries_.size() - 1)].idle;
    if (!idle.load(std::memory_order_relaxed)) continue;
    if (ExecutionContext* execution_context = idle.exchange(nullptr, std::memory_order_acquire))
      return execution_context;
  }
  return new ExecutionContext(model_);
}

void ExecutionContextPool::release(ExecutionContext* execution_context, size_t start_index) noexcept {
  for (size_t i = 0; i < entries_.size(); ++i) {
    std::atomic<ExecutionContext*>& idle = entries_[(start_index + i) & (entries_.size() - 1)].idle;
    ExecutionContext* expected = nullptr;
    if (idle.compare_exchange_strong(expected, execution_context, std::memory_order_release, std::memory_order_relaxed))
      return;
  }
  delete execution_context;
}

}  // namespace intarsia::runtime
