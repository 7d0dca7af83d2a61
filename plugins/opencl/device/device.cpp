#include "opencl/device/device.h"

#include <algorithm>
#include <bit>

namespace intarsia::opencl {
namespace {

size_t get_alignment(cl_device_id id) {
  const size_t bits = get_info<cl_uint>(clGetDeviceInfo, id, CL_DEVICE_MEM_BASE_ADDR_ALIGN);
  return std::bit_ceil(std::max(bits / 8, sizeof(cl_uint4)));
}

}  // namespace

Device::Device(const DeviceInfo& info)
    : id(info.id),
      name(info.name),
      driver(info.driver),
      memory(info.memory),
      max_buffer_size(get_info<cl_ulong>(clGetDeviceInfo, id, CL_DEVICE_MAX_MEM_ALLOC_SIZE)),
      alignment(get_alignment(id)),
      max_group_size(get_max_group_size(id)),
      compute_unit_count(get_info<cl_uint>(clGetDeviceInfo, id, CL_DEVICE_MAX_COMPUTE_UNITS)),
      local_memory_size(get_info<cl_ulong>(clGetDeviceInfo, id, CL_DEVICE_LOCAL_MEM_SIZE)),
      has_dedicated_local_memory(get_info<cl_uint>(clGetDeviceInfo, id, CL_DEVICE_LOCAL_MEM_TYPE) == CL_LOCAL),
      shares_host_memory(get_info<cl_bool>(clGetDeviceInfo, id, CL_DEVICE_HOST_UNIFIED_MEMORY)) {
  const cl_context_properties properties[] = {CL_CONTEXT_PLATFORM,
                                              reinterpret_cast<cl_context_properties>(info.platform), 0};
  context.reset(call_checked("clCreateContext", clCreateContext, properties, 1, &id, nullptr, nullptr));
}

Owned<cl_command_queue> Device::make_queue(cl_command_queue_properties properties) const {
  return Owned<cl_command_queue>(
      call_checked("clCreateCommandQueue", clCreateCommandQueue, context.get(), id, properties));
}

int Device::get_default_group_size() const {
  constexpr int preferred_size = 256;
  const bool is_large = has_dedicated_local_memory && max_group_size >= preferred_size && local_memory_size >= 16384;
  return is_large ? preferred_size : min_group_size;
}

}  // namespace intarsia::opencl
