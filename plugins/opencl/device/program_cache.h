#pragma once

#include <map>
#include <mutex>

#include "opencl/device/device.h"
#include "opencl/device/launch.h"

namespace intarsia::opencl {

/// A device's compiled programs, which live as long as it does. Thread-safe.
class ProgramCache {
 public:
  explicit ProgramCache(const Device& device) : device_(device) {}

  /// Sets each launch's `program`. Missing programs are read from `cache_dir`, unless it is empty, or compiled.
  void resolve(std::span<const LaunchPtr> launches, const std::string& cache_dir);

 private:
  const Device& device_;
  std::mutex mutex_;
  std::map<std::string, std::map<ProgramKey, Owned<cl_program>>> programs_by_cache_dir_;
};

}  // namespace intarsia::opencl
