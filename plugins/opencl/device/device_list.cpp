#include "opencl/device/device_list.h"

#include <CL/cl_ext.h>

#include <algorithm>
#include <cstring>
#include <format>

#include "base/error.h"

namespace intarsia::opencl {
namespace {

std::vector<cl_platform_id> list_platforms() {
  cl_uint count = 0;
  const cl_int status = clGetPlatformIDs(0, nullptr, &count);
  if (status != CL_PLATFORM_NOT_FOUND_KHR) check_status(status, "clGetPlatformIDs");
  if (count == 0) fail(ErrorCode::backend, "no OpenCL driver is installed; install the one for your GPU");
  std::vector<cl_platform_id> platforms(count);
  check_status(clGetPlatformIDs(count, platforms.data(), nullptr), "clGetPlatformIDs");
  return platforms;
}

bool can_run_kernels(cl_device_id id) {
  for (const cl_device_info flag : {CL_DEVICE_AVAILABLE, CL_DEVICE_COMPILER_AVAILABLE, CL_DEVICE_ENDIAN_LITTLE}) {
    if (!get_info<cl_bool>(clGetDeviceInfo, id, flag)) return false;
  }
  const bool has_long = get_info_string(clGetDeviceInfo, id, CL_DEVICE_PROFILE) == "FULL_PROFILE" ||
                        get_info_string(clGetDeviceInfo, id, CL_DEVICE_EXTENSIONS).contains("cles_khr_int64");
  return has_long && get_max_group_size(id) >= min_group_size &&
         get_info_string(clGetDeviceInfo, id, CL_DEVICE_VERSION) >= "OpenCL 1.2";
}

void add_devices(cl_platform_id platform, cl_device_type type, const char* kind, std::vector<DeviceInfo>& devices) {
  cl_uint count = 0;
  const cl_int status = clGetDeviceIDs(platform, type, 0, nullptr, &count);
  if (status == CL_DEVICE_NOT_FOUND) return;
  check_status(status, "clGetDeviceIDs");
  std::vector<cl_device_id> ids(count);
  check_status(clGetDeviceIDs(platform, type, count, ids.data(), nullptr), "clGetDeviceIDs");
  for (cl_device_id id : ids) {
    if (!can_run_kernels(id) || std::ranges::contains(devices, id, &DeviceInfo::id)) continue;
    devices.push_back({id, platform, get_info_string(clGetDeviceInfo, id, CL_DEVICE_NAME), kind,
                       get_info_string(clGetPlatformInfo, platform, CL_PLATFORM_NAME) + " " +
                           get_info_string(clGetDeviceInfo, id, CL_DRIVER_VERSION),
                       get_info<cl_ulong>(clGetDeviceInfo, id, CL_DEVICE_GLOBAL_MEM_SIZE)});
  }
}

}  // namespace

int get_max_group_size(cl_device_id id) {
  std::vector<size_t> sizes(get_info<cl_uint>(clGetDeviceInfo, id, CL_DEVICE_MAX_WORK_ITEM_DIMENSIONS));
  check_status(clGetDeviceInfo(id, CL_DEVICE_MAX_WORK_ITEM_SIZES, sizes.size() * sizeof(size_t), sizes.data(), nullptr),
               "clGetDeviceInfo");
  return std::min(sizes.at(0), get_info<size_t>(clGetDeviceInfo, id, CL_DEVICE_MAX_WORK_GROUP_SIZE));
}

std::vector<DeviceInfo> list_devices() {
  constexpr std::pair<cl_device_type, const char*> kinds[] = {
      {CL_DEVICE_TYPE_GPU, "gpu"}, {CL_DEVICE_TYPE_ACCELERATOR, "accelerator"}, {CL_DEVICE_TYPE_CPU, "cpu"}};
  const std::vector<cl_platform_id> platforms = list_platforms();
  std::vector<DeviceInfo> devices;
  std::string failure;
  for (const auto& [type, kind] : kinds) {
    for (cl_platform_id platform : platforms) {
      try {
        add_devices(platform, type, kind, devices);
      } catch (const Error& error) {  // One vendor's broken driver must not hide another's GPU.
        failure = std::format(" ({})", error.what());
      }
    }
  }
  if (devices.empty()) {
    fail(ErrorCode::backend,
         "the OpenCL drivers have no device with OpenCL 1.2, a compiler, 64-bit integers and work-groups of {}{}",
         min_group_size, failure);
  }
  return devices;
}

DeviceInfo select_device(std::string_view selector) {
  const std::vector<DeviceInfo> devices = list_devices();
  const std::string requested(selector);
  const bool is_index = !requested.empty() && requested.find_first_not_of("0123456789") == std::string::npos;
  std::string names;
  for (size_t i = 0; i < devices.size(); ++i) {
    const DeviceInfo& device = devices[i];
    const bool matches = is_index ? requested == std::to_string(i)
                                  : requested == device.kind || strcasestr(device.name.c_str(), requested.c_str());
    if (matches) return device;
    names += std::format("{}{} ({})", i > 0 ? ", " : "", i, device.name);
  }
  fail(ErrorCode::backend, "there is no OpenCL device \"{}\"; choose from {}", selector, names);
}

}  // namespace intarsia::opencl
