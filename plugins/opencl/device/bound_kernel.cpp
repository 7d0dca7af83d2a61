#include "opencl/device/bound_kernel.h"

namespace intarsia::opencl {

BoundKernel::BoundKernel(const Launch& launch, cl_mem fault_flag)
    : kernel_(call_checked("clCreateKernel", clCreateKernel, launch.program, launch.kernel_name)),
      group_size_(launch.group_size),
      item_count_(launch.group_count * group_size_) {
  set_argument(0, launch.params.size(), launch.params.data());
  cl_uint index = 1;
  const auto add_tensor = [&](const DeviceTensor& tensor) {
    const size_t offset = tensor.layout.offset * get_element_size(tensor.type);
    if (tensor.is_planned()) {
      bindings_.push_back({index, tensor.type, offset});
    } else {
      set_tensor(index, tensor.constant.get(), offset, tensor.type);
    }
    index += 2;
  };
  for (const DeviceTensor& input : launch.inputs) add_tensor(input);
  add_tensor(launch.output);
  if (launch.reports_faults) set_argument(index, sizeof(cl_mem), static_cast<const void*>(&fault_flag));
}

void BoundKernel::bind_buffers(const IntarsiaPluginBuffer* buffers) {
  for (Binding& binding : bindings_) {
    const IntarsiaPluginBuffer& location = *buffers++;
    const BufferPtr& buffer = get_device_buffer(location.object);
    buffer->check_deferred_status();
    if (binding.address == buffer.get() && binding.offset == location.offset && !binding.buffer.expired()) continue;
    binding.address = nullptr;
    set_tensor(binding.argument_index, buffer.get(), location.offset + binding.view_offset, binding.type);
    binding.buffer = buffer;
    binding.address = buffer.get();
    binding.offset = location.offset;
  }
}

void BoundKernel::enqueue(cl_command_queue queue, cl_event* event) const {
  check_status(clEnqueueNDRangeKernel(queue, kernel_.get(), 1, nullptr, &item_count_, &group_size_, 0, nullptr, event),
               "clEnqueueNDRangeKernel");
}

void BoundKernel::set_argument(cl_uint index, size_t size, const void* value) const {
  check_status(clSetKernelArg(kernel_.get(), index, size, value), "clSetKernelArg");
}

void BoundKernel::set_tensor(cl_uint index, const DeviceBuffer* buffer, size_t offset, ElementType type) const {
  cl_mem handle = buffer ? buffer->get_handle() : nullptr;
  const cl_long2 info{{static_cast<cl_long>(offset), type}};
  set_argument(index, sizeof(cl_mem), static_cast<const void*>(&handle));
  set_argument(index + 1, sizeof(info), &info);
}

}  // namespace intarsia::opencl
