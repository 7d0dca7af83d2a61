#pragma once

#include "opencl/device/device_list.h"

namespace intarsia::opencl {

/// An open device and its properties. Thread-safe.
struct Device {
  explicit Device(const DeviceInfo& info);

  Owned<cl_command_queue> make_queue(cl_command_queue_properties properties = 0) const;
  /// The work-group size of kernels that have no tiling of their own.
  int get_default_group_size() const;

  cl_device_id id;
  std::string name;
  std::string driver;
  size_t memory;
  size_t max_buffer_size;
  size_t alignment;  ///< Of a sub-buffer's origin, in bytes.
  int max_group_size;
  int compute_unit_count;
  size_t local_memory_size;
  bool has_dedicated_local_memory;  ///< False where local memory is part of global memory, as on Mali and CPUs.
  bool shares_host_memory;
  Owned<cl_context> context;
};

}  // namespace intarsia::opencl
