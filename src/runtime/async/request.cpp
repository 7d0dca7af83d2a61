#include "runtime/async/request.h"

namespace intarsia::runtime {

Request::Request(std::function<Results()> run_function, SubmitOptions options, const void* serial_queue_key)
    : run_function_(std::move(run_function)),
      on_start_(std::move(options.on_start)),
      on_done_(std::move(options.on_done)),
      priority_(options.priority),
      serial_queue_key_(serial_queue_key) {}

void Request::execute() noexcept {
  completion_.start = std::chrono::steady_clock::now();
  try {
    try {
      if (on_start_ && !on_start_()) return mark_cancelled();
      completion_.results = run_function_();
    } catch (const Error& error) {
      completion_.error = error;
    } catch (const std::bad_alloc&) {
      throw;
    } catch (const std::exception& error) {
      completion_.error.emplace(ErrorCode::backend, error.what());
    } catch (...) {
      completion_.error.emplace(ErrorCode::backend, "a callback threw an exception not derived from std::exception");
    }
  } catch (const std::bad_alloc&) {
    completion_.error = out_of_memory_error_;
  }
  completion_.end = std::chrono::steady_clock::now();
}

void Request::mark_cancelled() noexcept {
  completion_.error = cancelled_error_;
  completion_.start = completion_.end = std::chrono::steady_clock::now();
}

void Request::notify_completion() noexcept {
  run_function_ = nullptr;
  try {
    if (on_done_) on_done_(completion_);
  } catch (...) {  // NOLINT(bugprone-empty-catch): there is no caller to report the exception to.
  }
  {
    const std::lock_guard lock(mutex_);
    is_ready_ = true;
  }
  ready_condition_.notify_all();
}

void Request::release_callbacks() noexcept {
  on_start_ = nullptr;
  on_done_ = nullptr;
}

bool Request::is_ready() const {
  const std::lock_guard lock(mutex_);
  return is_ready_;
}

Completion& Request::wait() {
  std::unique_lock lock(mutex_);
  ready_condition_.wait(lock, [&] { return is_ready_; });
  return completion_;
}

}  // namespace intarsia::runtime
