#pragma once

#include "opencl/device/launch.h"

namespace intarsia::opencl {

/// Returns the buffer behind the `object` of an IntarsiaPluginBlock or IntarsiaPluginBuffer.
inline const BufferPtr& get_device_buffer(void* object) { return *static_cast<BufferPtr*>(object); }

/// A kernel object that holds one launch's arguments. Setting arguments is not thread-safe, so each queue has its own.
class BoundKernel {
 public:
  /// Sets the arguments that never change. `fault_flag` is for a launch that reports faults.
  explicit BoundKernel(const Launch& launch, cl_mem fault_flag = nullptr);

  /// Sets the planned tensors that have moved since the last call. `buffers` has one entry for each planned tensor.
  void bind_buffers(const IntarsiaPluginBuffer* buffers);
  void enqueue(cl_command_queue queue, cl_event* event = nullptr) const;

 private:
  struct Binding {
    cl_uint argument_index;
    ElementType type;
    size_t view_offset;                  ///< In bytes, from the start of the planned tensor.
    std::weak_ptr<DeviceBuffer> buffer;  ///< Tells a live buffer from a new one at the same address.
    const DeviceBuffer* address = nullptr;
    size_t offset = 0;
  };

  void set_argument(cl_uint index, size_t size, const void* value) const;
  void set_tensor(cl_uint index, const DeviceBuffer* buffer, size_t offset, ElementType type) const;

  Owned<cl_kernel> kernel_;
  size_t group_size_;
  size_t item_count_;
  std::vector<Binding> bindings_;
};

}  // namespace intarsia::opencl
