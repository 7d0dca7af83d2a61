#include "base/thread_pool.h"

#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <thread>
#include <vector>

#include "base/aligned_buffer.h"
#include "base/denormals.h"
#include "base/error.h"

namespace intarsia {
namespace {

using TaskBody = FunctionRef<void(int64_t, int)>;

// Long enough to span the serial steps of a run, and short enough that an idle model uses no CPU time.
constexpr std::chrono::microseconds spin_time{200};

void relax_cpu() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#else
  asm volatile("isb");
#endif
}

// Returns false if `ready` is still false after `spin_time`.
template <typename Ready>
bool spin_until(const Ready& ready) {
  std::chrono::steady_clock::time_point deadline;
  for (bool first = true;; first = false) {
    for (int spin = 0; spin < 64; ++spin) {
      if (ready()) return true;
      relax_cpu();
    }
    const auto now = std::chrono::steady_clock::now();
    if (first) deadline = now + spin_time;
    if (now > deadline) return false;
  }
}

}  // namespace

// One thread's work-stealing queue. The owner pops from the front and other threads steal from the back, so each thread
// works on one contiguous range of the data, mostly the same from step to step.
struct alignas(2 * buffer_alignment) TaskQueue {  // Two cache lines, since x86 prefetches them in pairs.
  struct alignas(uint64_t) Range {  // With less alignment, Clang calls libatomic to compare and exchange it.
    uint32_t begin;
    uint32_t end;
  };

  bool has_tasks() const {
    const Range remaining = range.load();
    return remaining.begin < remaining.end;
  }

  // Runs tasks until this queue is empty, and returns their count.
  int64_t drain(int thread, bool from_front) {
    int64_t completed_count = 0;
    for (Range remaining = range.load(std::memory_order_relaxed); remaining.begin < remaining.end;) {
      const Range updated =
          from_front ? Range{remaining.begin + 1, remaining.end} : Range{remaining.begin, remaining.end - 1};
      if (!range.compare_exchange_weak(remaining, updated, std::memory_order_acquire, std::memory_order_relaxed))
        continue;
      // Read only after the claim succeeds: the loop cannot end while one of its tasks is claimed.
      (*body)(first_task + (from_front ? remaining.begin : updated.end), thread);
      remaining = updated;
      ++completed_count;
    }
    return completed_count;
  }

  alignas(8) std::atomic<Range> range{};
  const TaskBody* body = nullptr;
  int64_t first_task = 0;
  std::atomic<uint32_t> asleep{0};
};

// The caller waits for tasks, not for workers, and steals any task that has not started. A sleeping or descheduled
// worker therefore causes no delay, and a forked child, which has no workers, is a special case only at destruction.
struct ThreadPool::Workers {
  struct Thread {
    Workers* pool;
    int index;
    pthread_t handle;  // Not std::thread, which a forked child could neither join nor destroy.
  };

  explicit Workers(int count) : queues(count) { threads.reserve(count); }

  ~Workers() {
    if (getpid() != owner_pid) return;
    stopping = true;
    for (TaskQueue& queue : queues) wake(queue);
    for (const Thread& thread : threads) pthread_join(thread.handle, nullptr);
  }

  void start(int index) {
    Thread& thread = threads.emplace_back(Thread{this, index, {}});
    const auto entry = [](void* self) -> void* {
      static_cast<Thread*>(self)->pool->run_worker_loop(static_cast<Thread*>(self)->index);
      return nullptr;
    };
    if (pthread_create(&thread.handle, nullptr, entry, &thread) != 0) {
      threads.pop_back();
      fail(ErrorCode::resource_exhausted, "cannot start thread {} of {}; set a lower thread count", index + 1,
           queues.size());
    }
  }

  static void wake(TaskQueue& queue) {
    if (queue.asleep != 0 && queue.asleep.exchange(0) != 0) queue.asleep.notify_one();
  }

  void run_worker_loop(int index) {
    const FlushDenormals flush;
    TaskQueue& queue = queues[index];
    const auto should_wake = [&] { return queue.has_tasks() || stopping; };
    while (!stopping) {
      if (spin_until(should_wake)) {
        run_and_steal_tasks(index);
        continue;
      }
      // Sequentially consistent, as in `run`: either this sees the tasks, or the caller sees the flag.
      queue.asleep = 1;
      if (!should_wake()) queue.asleep.wait(1);
      queue.asleep = 0;
    }
  }

  void run_and_steal_tasks(int index) {
    int64_t completed_count = queues[index].drain(index, true);
    for (size_t step = 1; step < queues.size(); ++step) {
      completed_count += queues[(index + step) % queues.size()].drain(index, false);
    }
    if (completed_count > 0) pending_task_count.fetch_sub(completed_count, std::memory_order_release);
  }

  void run(int64_t first_task, int64_t task_count, const TaskBody& body) {
    pending_task_count.store(task_count, std::memory_order_relaxed);
    const int64_t count = std::min<int64_t>(task_count, queues.size());
    for (int64_t index = count - 1; index >= 0; --index) {
      TaskQueue& queue = queues[index];
      queue.body = &body;
      queue.first_task = first_task;
      queue.range = {static_cast<uint32_t>(task_count * index / count),
                     static_cast<uint32_t>(task_count * (index + 1) / count)};
      wake(queue);
    }
    run_and_steal_tasks(0);
    const auto finished = [&] { return pending_task_count.load(std::memory_order_acquire) == 0; };
    if (spin_until(finished)) return;
    while (!finished()) std::this_thread::yield();  // The worker may be waiting for this CPU.
  }

  std::vector<TaskQueue> queues;
  std::vector<Thread> threads;
  const pid_t owner_pid = getpid();
  std::atomic<bool> stopping{false};
  alignas(2 * buffer_alignment) std::atomic<bool> in_use{false};
  alignas(2 * buffer_alignment) std::atomic<int64_t> pending_task_count{0};
};

ThreadPool::ThreadPool(int thread_count) : thread_count_(thread_count) {
  constexpr int max_threads = 4096;
  INTARSIA_REQUIRE(thread_count >= 1 && thread_count <= max_threads, "threads: expected 1 to {}, got {}", max_threads,
                   thread_count);
  if (thread_count == 1) return;
  workers_ = std::make_unique<Workers>(thread_count);
  for (int index = 1; index < thread_count; ++index) workers_->start(index);
}

ThreadPool::~ThreadPool() = default;

void ThreadPool::parallel_for(int64_t task_count, TaskBody body) {
  if (task_count <= 1 || !workers_ || workers_->in_use.exchange(true, std::memory_order_acquire)) {
    for (int64_t task = 0; task < task_count; ++task) body(task, 0);
    return;
  }
  constexpr int64_t max_batch_size = UINT32_MAX;
  for (int64_t first = 0; first < task_count; first += max_batch_size) {
    workers_->run(first, std::min(task_count - first, max_batch_size), body);
  }
  workers_->in_use.store(false, std::memory_order_release);
}

}  // namespace intarsia
