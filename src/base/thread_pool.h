#pragma once

#include <cstdint>
#include <memory>

#include "base/function_ref.h"

namespace intarsia {

/// Worker threads that share one step's work with the calling thread. Idle workers spin briefly, then sleep.
class ThreadPool {
 public:
  /// `thread_count` includes the caller, so 1 starts no worker.
  explicit ThreadPool(int thread_count);
  ~ThreadPool();

  int thread_count() const { return thread_count_; }

  /// Calls `body(task, thread)` for each task in [0, task_count) and returns when all are done. `thread` is less than
  /// `thread_count()`, and is unique among the concurrent calls of one loop. If another request is using the workers,
  /// or in a forked child, the caller runs every task itself: it never waits for the workers, locks or allocates.
  /// `body` must not throw.
  void parallel_for(int64_t task_count, FunctionRef<void(int64_t task, int thread)> body);

 private:
  struct Workers;
  int thread_count_;
  std::unique_ptr<Workers> workers_;
};

}  // namespace intarsia
