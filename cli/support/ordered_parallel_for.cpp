#include "support/ordered_parallel_for.h"

#include <condition_variable>
#include <exception>
#include <map>
#include <mutex>
#include <thread>
#include <vector>

namespace intarsia::cli {

void ordered_parallel_for(size_t count, size_t worker_count, std::atomic<bool>& stop,
                          const std::function<std::function<void()>(size_t item, size_t worker)>& work) {
  // Large enough that one slow item rarely stalls the other workers.
  const size_t max_pending_items = 8 * worker_count;
  std::mutex mutex;
  std::condition_variable progress_condition;
  size_t started_count = 0;
  size_t finished_count = 0;
  std::map<size_t, std::function<void()>> pending_callbacks;
  std::exception_ptr first_exception;

  const auto run_worker = [&](size_t worker) {
    std::unique_lock lock(mutex);
    try {
      while (true) {
        progress_condition.wait(lock, [&] { return stop || started_count < finished_count + max_pending_items; });
        if (stop || started_count == count) return;
        const size_t item = started_count++;
        lock.unlock();
        std::function<void()> callback = work(item, worker);
        lock.lock();
        pending_callbacks.emplace(item, std::move(callback));
        // If an item threw, its callback is never added, so no later callback runs.
        for (; const auto next = pending_callbacks.extract(finished_count); ++finished_count) next.mapped()();
        progress_condition.notify_all();
      }
    } catch (...) {
      if (!lock) lock.lock();
      if (!first_exception) first_exception = std::current_exception();
      stop = true;
      progress_condition.notify_all();
    }
  };
  {
    std::vector<std::jthread> threads;
    for (size_t worker = 1; worker < worker_count; ++worker) threads.emplace_back(run_worker, worker);
    run_worker(0);
  }
  if (first_exception) std::rethrow_exception(first_exception);
}

}  // namespace intarsia::cli
