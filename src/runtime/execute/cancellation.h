#pragma once

#include "intarsia/model.h"

namespace intarsia::runtime {

/// How often a blocked thread polls for cancellation.
inline constexpr std::chrono::milliseconds cancellation_poll_interval{20};

inline bool is_cancellable(const RunOptions& options) {
  return options.cancel || options.should_stop || options.deadline;
}

/// Throws ErrorCode::cancelled if `cancel` is set, `should_stop` returns true, or `deadline` has passed.
inline void throw_if_cancelled(const RunOptions& options) {
  if ((options.cancel && options.cancel->load(std::memory_order_relaxed)) ||
      (options.should_stop && options.should_stop())) {
    throw Error(ErrorCode::cancelled, "the run was cancelled");
  }
  if (options.deadline && std::chrono::steady_clock::now() >= *options.deadline) {
    throw Error(ErrorCode::cancelled, "the run exceeded its deadline");
  }
}

}  // namespace intarsia::runtime
