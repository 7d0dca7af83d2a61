#pragma once

#include <optional>
#include <string>

namespace intarsia {

/// The number of CPUs in this process's cpuset, or its cgroup CPU quota if that is smaller.
int get_default_thread_count();

/// The smallest CPU quota among a process's cgroups and their ancestors, if any, rounded down but at least 1.
/// `membership_path` is a file in the format of /proc/self/cgroup, and `mount_root` is the cgroup mount point.
std::optional<int> read_cgroup_cpu_quota(const std::string& membership_path, const std::string& mount_root);

}  // namespace intarsia
