#pragma once

#include <cstdint>

#include "base/function_ref.h"

namespace intarsia {

/// Adds `operation_count` to this thread's CancellationPoller, if any, and propagates what its callback throws. Call it
/// in loops whose cost can grow faster than the tensor sizes.
void poll_cancellation(int64_t operation_count);

/// Installs a thread-local callback that `poll_cancellation` invokes every `poll_interval` operations. `callback`
/// throws to cancel, and must outlive this object.
class CancellationPoller {
 public:
  static constexpr int64_t poll_interval = 1 << 18;

  /// `callback` receives the total operation count so far.
  explicit CancellationPoller(FunctionRef<void(int64_t)> callback);
  ~CancellationPoller();
  CancellationPoller(const CancellationPoller&) = delete;
  CancellationPoller& operator=(const CancellationPoller&) = delete;

 private:
  friend void poll_cancellation(int64_t operation_count);

  FunctionRef<void(int64_t)> callback_;
  CancellationPoller* previous_;
  int64_t operation_count_ = 0;
  int64_t next_poll_count_ = poll_interval;
};

}  // namespace intarsia
