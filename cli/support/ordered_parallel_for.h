#pragma once

#include <atomic>
#include <functional>

namespace intarsia::cli {

/// Calls `work(item, worker)` for each item in [0, count) on `worker_count` threads, including the caller's. The
/// returned callbacks run serially in item order. The number of pending callbacks is bounded.
///
/// Once `stop` is set, no new item starts, and items in progress complete. The first exception sets `stop`, and is
/// rethrown after all threads have joined.
void ordered_parallel_for(size_t count, size_t worker_count, std::atomic<bool>& stop,
                          const std::function<std::function<void()>(size_t item, size_t worker)>& work);

}  // namespace intarsia::cli
