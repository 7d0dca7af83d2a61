#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cfloat>
#include <filesystem>
#include <fstream>
#include <thread>

#include "base/cpu_count.h"
#include "base/denormals.h"
#include "base/thread_pool.h"
#include "expect_error.h"

namespace intarsia {
namespace {

bool runs_each_task_once(ThreadPool& pool, int64_t task_count) {
  std::vector<int> visits(task_count);
  std::vector<std::atomic<bool>> in_use(pool.thread_count());
  std::atomic<bool> has_duplicate_thread_index = false;
  pool.parallel_for(task_count, [&](int64_t task, int thread) {
    if (in_use.at(thread).exchange(true)) has_duplicate_thread_index = true;
    ++visits[task];
    in_use[thread] = false;
  });
  return !has_duplicate_thread_index && visits == std::vector<int>(task_count, 1);
}

// Returns only if every thread of the pool participates.
template <typename Action>
void run_on_every_thread(ThreadPool& pool, const Action& action) {
  std::atomic<int> arrived = 0;
  pool.parallel_for(pool.thread_count(), [&](int64_t /*task*/, int thread) {
    action(thread);
    for (++arrived; arrived < pool.thread_count();) std::this_thread::yield();
  });
}

bool flushes_denormals() {
  const volatile float smallest = FLT_MIN;
  const volatile float half = smallest / 2;
  return half * 2 == 0;
}

TEST(ThreadPool, RunsEachTaskOnce) {
  for (const int threads : {1, 2, 5}) {
    ThreadPool pool(threads);
    for (int64_t task_count = 0; task_count < 200; ++task_count)
      EXPECT_TRUE(runs_each_task_once(pool, task_count)) << task_count;
  }
  EXPECT_ERROR(invalid_argument, "threads", ThreadPool(0));
}

TEST(ThreadPool, WakesSleepingWorkersWithDenormalsFlushed) {
  ThreadPool pool(3);
  for (int round = 0; round < 3; ++round) {
    std::this_thread::sleep_for(std::chrono::milliseconds(3));
    run_on_every_thread(pool, [](int thread) { EXPECT_EQ(flushes_denormals(), thread > 0); });
  }
}

TEST(ThreadPool, SupportsConcurrentCallersAndNestedLoops) {
  ThreadPool pool(3);
  const auto run_nested_loops = [&] {
    for (int round = 0; round < 50; ++round) {
      pool.parallel_for(4, [&](int64_t task, int /*thread*/) { EXPECT_TRUE(runs_each_task_once(pool, 5 + task)); });
    }
  };
  const std::jthread other(run_nested_loops);
  run_nested_loops();
}

TEST(ThreadPool, RunsAndDestructsInForkedChild) {
  auto pool = std::make_unique<ThreadPool>(3);
  run_on_every_thread(*pool, [](int /*thread*/) {});
  const pid_t child = fork();
  if (child == 0) {
    const bool succeeded = runs_each_task_once(*pool, 100) && runs_each_task_once(*pool, 2);
    pool.reset();
    _exit(succeeded ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  EXPECT_TRUE(runs_each_task_once(*pool, 100));
}

TEST(FlushDenormals, RestoresPreviousMode) {
  {
    const FlushDenormals outer;
    {
      const FlushDenormals inner;
    }
    EXPECT_TRUE(flushes_denormals());
  }
  EXPECT_FALSE(flushes_denormals());
}

TEST(CpuCount, RespectsCpuset) {
  std::jthread([] {
    cpu_set_t one{};
    CPU_SET(sched_getcpu(), &one);
    ASSERT_EQ(sched_setaffinity(0, sizeof(one), &one), 0);
    EXPECT_EQ(get_default_thread_count(), 1);
  }).join();
}

TEST(CpuCount, UsesSmallestCgroupQuota) {
  const std::string root = testing::TempDir() + "cgroups" + std::to_string(getpid());
  std::filesystem::create_directories(root + "/pod/app");
  std::filesystem::create_directories(root + "/cpu");
  const auto write_and_read_quota = [&](const char* file, const char* contents) {
    std::ofstream(root + file) << contents;
    return read_cgroup_cpu_quota(root + "/self", root).value_or(-1);
  };
  EXPECT_EQ(write_and_read_quota("/self", "0::/pod/app\n"), -1);
  EXPECT_EQ(write_and_read_quota("/pod/app/cpu.max", "max 100000\n"), -1);
  EXPECT_EQ(write_and_read_quota("/pod/app/cpu.max", "800000 100000\n"), 8);
  EXPECT_EQ(write_and_read_quota("/pod/cpu.max", "350000 100000\n"), 3);
  EXPECT_EQ(write_and_read_quota("/cpu.max", "10000 100000\n"), 1);

  EXPECT_EQ(write_and_read_quota("/self", "5:cpuset:/pod\n4:cpu,cpuacct:/docker/abc\n"), -1);
  EXPECT_EQ(write_and_read_quota("/cpu/cpu.cfs_period_us", "50000\n"), -1);
  EXPECT_EQ(write_and_read_quota("/cpu/cpu.cfs_quota_us", "-1\n"), -1);
  EXPECT_EQ(write_and_read_quota("/cpu/cpu.cfs_quota_us", "200000\n"), 4);
  std::filesystem::remove_all(root);
}

}  // namespace
}  // namespace intarsia
