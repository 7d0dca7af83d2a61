#include "base/cancellation_poller.h"

#include <utility>

namespace intarsia {
namespace {

thread_local CancellationPoller* current_poller = nullptr;

}  // namespace

CancellationPoller::CancellationPoller(FunctionRef<void(int64_t)> callback)
    : callback_(callback), previous_(std::exchange(current_poller, this)) {}

CancellationPoller::~CancellationPoller() { current_poller = previous_; }

void poll_cancellation(int64_t operation_count) {
  CancellationPoller* poller = current_poller;
  if (!poller) return;
  poller->operation_count_ += operation_count;
  if (poller->operation_count_ < poller->next_poll_count_) return;
  poller->next_poll_count_ = poller->operation_count_ + CancellationPoller::poll_interval;
  poller->callback_(poller->operation_count_);
}

}  // namespace intarsia
