#pragma once

#include <string_view>
#include <vector>

#include "opencl/device/cl_api.h"

namespace intarsia::opencl {

struct DeviceInfo {
  cl_device_id id;
  cl_platform_id platform;
  std::string name;
  const char* kind;  ///< "gpu", "accelerator" or "cpu".
  std::string driver;
  size_t memory;
};

/// The smallest work-group that the kernels run in.
inline constexpr int min_group_size = 64;

int get_max_group_size(cl_device_id id);

/// The devices that can run the kernels, GPUs first. Throws, saying what is missing, if there are none.
std::vector<DeviceInfo> list_devices();

/// `selector` is an index into that list, a kind or part of a name. If it is empty, the first device.
DeviceInfo select_device(std::string_view selector);

}  // namespace intarsia::opencl
