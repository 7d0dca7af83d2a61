#pragma once

#include <condition_variable>
#include <mutex>

#include "intarsia/model.h"

namespace intarsia::runtime {

class RequestQueue;

/// A submitted run: the shared state of a Future.
class Request {
 public:
  /// Requests with the same non-null `serial_queue_key` run one at a time, in submission order.
  Request(std::function<Results()> run_function, SubmitOptions options, const void* serial_queue_key);

  Priority priority() const { return priority_; }
  const void* serial_queue_key() const { return serial_queue_key_; }

  /// Call exactly one of these two, once, and then `notify_completion`.
  void execute() noexcept;
  void mark_cancelled() noexcept;
  /// Invokes the `on_done` callback and makes the future ready.
  void notify_completion() noexcept;
  /// The callbacks may hold the last reference to the AsyncExecutor, so call this after the queue has retired the
  /// request.
  void release_callbacks() noexcept;

  bool is_ready() const;
  Completion& wait();

  std::weak_ptr<RequestQueue> queue;

 private:
  std::function<Results()> run_function_;
  std::function<bool()> on_start_;
  std::function<void(Completion&)> on_done_;
  Priority priority_;
  const void* serial_queue_key_;
  Error cancelled_error_{ErrorCode::cancelled, "the request was cancelled before it started"};
  Error out_of_memory_error_{ErrorCode::resource_exhausted, "out of memory"};  // Preallocated.
  Completion completion_;
  mutable std::mutex mutex_;
  std::condition_variable ready_condition_;
  bool is_ready_ = false;
};

}  // namespace intarsia::runtime
