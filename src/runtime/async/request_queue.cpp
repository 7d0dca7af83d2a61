#include "runtime/async/request_queue.h"

#include <algorithm>
#include <system_error>

#include "base/error.h"
#include "runtime/execute/cancellation.h"

namespace intarsia::runtime {

bool RequestQueue::is_worker_thread() const {
  return std::ranges::contains(workers_, std::this_thread::get_id(), &std::thread::get_id);
}

void RequestQueue::wait_until(std::unique_lock<std::mutex>& lock, FunctionRef<bool()> predicate,
                              const std::function<bool()>& should_stop) {
  if (!should_stop) return progress_condition_.wait(lock, predicate);
  while (!progress_condition_.wait_for(lock, cancellation_poll_interval, predicate)) {
    lock.unlock();
    if (should_stop()) fail(ErrorCode::cancelled, "the wait for the queue was cancelled");
    lock.lock();
  }
}

void RequestQueue::push(const std::shared_ptr<Request>& request, bool wait_for_room,
                        const std::function<bool()>& should_stop) {
  request->queue = weak_from_this();
  RequestList added{request};
  std::unique_lock lock(mutex_);
  // A worker must not block here: it could be the only thread able to dequeue requests.
  if (queued_count_ >= capacity_ && (!wait_for_room || is_worker_thread())) {
    fail(ErrorCode::resource_exhausted,
         "the queue is full: {} requests are waiting; retry later or increase queue_capacity", queued_count_);
  }
  wait_until(lock, [&] { return queued_count_ < capacity_; }, should_stop);
  if (workers_.size() < std::min(max_workers_, unfinished_count_ + 1)) {
    try {
      workers_.emplace_back([self = shared_from_this()] { self->run_worker(); });
    } catch (const std::system_error& error) {
      if (workers_.empty()) fail(ErrorCode::resource_exhausted, "cannot start a worker thread: {}", error.what());
    }
  }
  RequestList* list = &get_ready_list(*request);
  if (request->serial_queue_key()) {
    const auto [serial_queue, is_first] = serial_queues_.try_emplace(request->serial_queue_key());
    if (!is_first) list = &serial_queue->second;
  }
  list->splice(list->end(), added);
  ++queued_count_;
  ++unfinished_count_;
  work_condition_.notify_one();
}

bool RequestQueue::cancel(const std::shared_ptr<Request>& request) {
  std::unique_lock lock(mutex_);
  const bool was_ready = get_ready_list(*request).remove(request) > 0;
  const auto serial_queue = serial_queues_.find(request->serial_queue_key());
  if (!was_ready && (serial_queue == serial_queues_.end() || serial_queue->second.remove(request) == 0)) return false;
  --queued_count_;
  if (was_ready) advance_serial_queue(request->serial_queue_key());
  lock.unlock();
  request->mark_cancelled();
  retire_request(*request, false);
  return true;
}

void RequestQueue::drain(const std::function<bool()>& should_stop) {
  std::unique_lock lock(mutex_);
  if (is_worker_thread()) fail(ErrorCode::invalid_state, "a request's callback cannot wait for the queue to drain");
  wait_until(lock, [&] { return unfinished_count_ == 0; }, should_stop);
}

void RequestQueue::close() noexcept {
  {
    const std::lock_guard lock(mutex_);
    is_closed_ = true;
  }
  work_condition_.notify_all();
  const bool in_callback = is_worker_thread();  // If so, other workers may be blocked on this worker's serial queue.
  for (std::thread& worker : workers_) {
    if (in_callback) {
      worker.detach();
    } else {
      worker.join();
    }
  }
}

void RequestQueue::run_worker() {
  while (const std::shared_ptr<Request> request = pop()) {
    request->execute();
    retire_request(*request, true);
  }
}

/// Returns null once the queue is closed and empty.
std::shared_ptr<Request> RequestQueue::pop() {
  std::unique_lock lock(mutex_);
  const auto has_requests = [](const RequestList& requests) { return !requests.empty(); };
  work_condition_.wait(lock,
                       [&] { return std::ranges::any_of(ready_, has_requests) || (is_closed_ && queued_count_ == 0); });
  if (queued_count_ == 0) return nullptr;
  size_t selected = std::ranges::find_if(ready_, has_requests) - ready_.begin();
  for (size_t lower = selected + 1; lower < ready_.size(); ++lower) {
    skip_counts_[lower] = ready_[lower].empty() ? 0 : skip_counts_[lower] + 1;
    if (skip_counts_[lower] > max_skip_count) selected = lower;
  }
  skip_counts_[selected] = 0;
  std::shared_ptr<Request> request = std::move(ready_[selected].front());
  ready_[selected].pop_front();
  --queued_count_;
  progress_condition_.notify_all();
  if (is_closed_) work_condition_.notify_all();
  return request;
}

void RequestQueue::advance_serial_queue(const void* serial_queue_key) {
  const auto found = serial_queues_.find(serial_queue_key);
  if (found == serial_queues_.end()) return;
  RequestList& blocked = found->second;
  if (blocked.empty()) {
    serial_queues_.erase(found);
    return;
  }
  RequestList& list = get_ready_list(*blocked.front());
  list.splice(list.end(), blocked, blocked.begin());
  work_condition_.notify_one();
}

/// A serial queue advances only after the callback returns, so its callbacks also run in order.
void RequestQueue::retire_request(Request& request, bool is_serial_queue_head) {
  request.notify_completion();
  {
    const std::lock_guard lock(mutex_);
    if (is_serial_queue_head) advance_serial_queue(request.serial_queue_key());
    --unfinished_count_;
    if (is_closed_) work_condition_.notify_all();
  }
  progress_condition_.notify_all();
  request.release_callbacks();
}

}  // namespace intarsia::runtime
