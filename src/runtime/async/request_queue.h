#pragma once

#include <array>
#include <list>
#include <thread>
#include <utility>

#include "base/function_ref.h"
#include "runtime/async/request.h"

namespace intarsia::runtime {

/// A bounded priority queue of requests, with its worker threads. Each worker keeps the queue alive until `close`.
class RequestQueue : public std::enable_shared_from_this<RequestQueue> {
 public:
  RequestQueue(size_t max_workers, size_t capacity) : max_workers_(max_workers), capacity_(capacity) {}

  void push(const std::shared_ptr<Request>& request, bool wait_for_room, const std::function<bool()>& should_stop);
  /// Returns true if `request` was still queued and is now cancelled.
  bool cancel(const std::shared_ptr<Request>& request);
  void drain(const std::function<bool()>& should_stop);
  /// Runs the queued requests and stops the workers. Joins them, unless called from a worker thread.
  void close() noexcept;

 private:
  // Requests move between lists by splicing, which cannot fail.
  using RequestList = std::list<std::shared_ptr<Request>>;

  /// Prevents starvation: a priority level that is skipped more often than this runs next.
  static constexpr int max_skip_count = 8;

  bool is_worker_thread() const;
  void wait_until(std::unique_lock<std::mutex>& lock, FunctionRef<bool()> predicate,
                  const std::function<bool()>& should_stop);
  void run_worker();
  std::shared_ptr<Request> pop();
  void advance_serial_queue(const void* serial_queue_key);
  void retire_request(Request& request, bool is_serial_queue_head);
  RequestList& get_ready_list(const Request& request) { return ready_[std::to_underlying(request.priority())]; }

  const size_t max_workers_;
  const size_t capacity_;
  std::mutex mutex_;
  std::condition_variable work_condition_;
  std::condition_variable progress_condition_;
  std::array<RequestList, 3> ready_;  // Indexed by priority.
  std::array<int, 3> skip_counts_{};  // Indexed by priority.
  // For each serial queue key with a ready or running request, the requests blocked behind that request.
  std::map<const void*, RequestList> serial_queues_;
  size_t queued_count_ = 0;
  size_t unfinished_count_ = 0;
  std::vector<std::thread> workers_;
  bool is_closed_ = false;
};

}  // namespace intarsia::runtime
