#include "signals.h"

#include <unistd.h>

#include <ctime>

namespace intarsia::python {
namespace {

// Acquiring the GIL from a busy Python thread takes one switch interval (5 ms), which is 5% of this interval.
constexpr int64_t poll_interval_ms = 100;

/// The coarse clock reads a value that the kernel updates each tick, several times faster than the steady clock.
int64_t get_coarse_time_ms() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  return now.tv_sec * 1000 + now.tv_nsec / 1'000'000;
}

}  // namespace

bool SignalPoller::poll() {
  const int64_t now = get_coarse_time_ms();
  if (now < next_poll_ms_) return pending_exception_.has_value();
  const bool is_first = next_poll_ms_ == 0;
  next_poll_ms_ = now + poll_interval_ms;
  // Python runs signal handlers only on the main thread.
  if (!is_first && !pending_exception_ && gettid() == getpid()) {
    released_->call_with_gil([&] {
      if (PyErr_CheckSignals() < 0) pending_exception_.emplace();
    });
  }
  return pending_exception_.has_value();
}

}  // namespace intarsia::python
