#pragma once

#include <sys/types.h>

#include <atomic>
#include <memory>

namespace intarsia::runtime {

class RequestQueue;

/// Owns a Runtime's request queue and drains it on destruction. A forked child inherits none of the parent's threads,
/// so it creates a new queue and never accesses the parent's.
class AsyncExecutor {
 public:
  AsyncExecutor(size_t max_workers, size_t capacity);
  ~AsyncExecutor();
  AsyncExecutor(const AsyncExecutor&) = delete;
  AsyncExecutor& operator=(const AsyncExecutor&) = delete;

  RequestQueue& queue();

 private:
  struct ProcessQueue {
    pid_t pid;
    std::shared_ptr<RequestQueue> queue;
  };

  size_t max_workers_;
  size_t capacity_;
  std::atomic<ProcessQueue*> process_queue_ = nullptr;
};

}  // namespace intarsia::runtime
