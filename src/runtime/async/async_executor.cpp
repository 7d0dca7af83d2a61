#include "runtime/async/async_executor.h"

#include <unistd.h>

#include "base/error.h"
#include "runtime/async/request_queue.h"

namespace intarsia::runtime {

AsyncExecutor::AsyncExecutor(size_t max_workers, size_t capacity) : max_workers_(max_workers), capacity_(capacity) {
  INTARSIA_REQUIRE(capacity > 0, "queue_capacity must be at least 1");
}

AsyncExecutor::~AsyncExecutor() {
  ProcessQueue* current = process_queue_.load();
  if (!current || current->pid != getpid()) return;
  current->queue->close();
  delete current;
}

RequestQueue& AsyncExecutor::queue() {
  const pid_t pid = getpid();
  ProcessQueue* current = process_queue_.load();
  if (current && current->pid == pid) return *current->queue;
  auto created =
      std::make_unique<ProcessQueue>(ProcessQueue{pid, std::make_shared<RequestQueue>(max_workers_, capacity_)});
  if (process_queue_.compare_exchange_strong(current, created.get())) current = created.release();
  return *current->queue;
}

}  // namespace intarsia::runtime
