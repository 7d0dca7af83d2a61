#include "base/cpu_count.h"

#include <sched.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstdint>
#include <fstream>

namespace intarsia {
namespace {

// A cgroup without a quota holds "max" (version 2) or -1 (version 1).
std::optional<int> read_quota_in_directory(const std::string& directory) {
  int64_t quota = 0;
  int64_t period = 0;
  if (std::ifstream version_2(directory + "/cpu.max"); version_2) {
    version_2 >> quota >> period;
  } else if (std::ifstream(directory + "/cpu.cfs_quota_us") >> quota && quota > 0) {
    std::ifstream(directory + "/cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return std::nullopt;
  // Rounded down: a throttled worker stalls the whole step for the rest of the period.
  return static_cast<int>(std::clamp<int64_t>(quota / period, 1, INT_MAX));
}

}  // namespace

std::optional<int> read_cgroup_cpu_quota(const std::string& membership_path, const std::string& mount_root) {
  std::optional<int> min_quota;
  std::ifstream lines(membership_path);
  std::string hierarchy;
  std::string controllers;
  std::string path;
  while (std::getline(lines, hierarchy, ':') && std::getline(lines, controllers, ':') && std::getline(lines, path)) {
    if (!controllers.empty() && !("," + controllers + ",").contains(",cpu,")) continue;
    const std::string mount = controllers.empty() ? mount_root : mount_root + "/cpu";
    if (path == "/") path.clear();
    // A container may see only a suffix of its cgroup path mounted as the root, so every ancestor is tried.
    for (size_t length = path.size(); length != std::string::npos; length = path.rfind('/')) {
      path.resize(length);
      if (const auto quota = read_quota_in_directory(mount + path))
        min_quota = std::min(*quota, min_quota.value_or(INT_MAX));
    }
  }
  return min_quota;
}

int get_default_thread_count() {
  std::array<cpu_set_t, 8> affinity{};  // The kernel's limit of 8,192 CPUs.
  sched_getaffinity(0, sizeof(affinity), affinity.data());
  const int cpu_count = std::max(CPU_COUNT_S(sizeof(affinity), affinity.data()), 1);
  return std::min(cpu_count, read_cgroup_cpu_quota("/proc/self/cgroup", "/sys/fs/cgroup").value_or(cpu_count));
}

}  // namespace intarsia
