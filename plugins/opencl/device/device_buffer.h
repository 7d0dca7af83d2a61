#pragma once

#include <atomic>

#include "opencl/device/cl_api.h"

namespace intarsia::opencl {

/// An arena, a weight or an import in device memory. Thread-safe.
class DeviceBuffer {
 public:
  /// Wraps `size` bytes from `offset` of `buffer`, which may be a sub-buffer, and retains it.
  DeviceBuffer(cl_mem buffer, size_t offset, size_t size);

  /// Returns a buffer of exactly these bytes.
  cl_mem get_handle() const { return handle_.get(); }
  /// Returns the enclosing buffer that is not a sub-buffer.
  cl_mem get_root() const { return root_.get(); }
  size_t get_root_offset() const { return root_offset_; }

  /// Unmapping cannot report a failure, so the buffer's next use does.
  void defer_status(cl_int status);
  void check_deferred_status();

 private:
  Owned<cl_mem> root_;
  size_t root_offset_;
  Owned<cl_mem> handle_;
  std::atomic<cl_int> deferred_status_ = CL_SUCCESS;
};

using BufferPtr = std::shared_ptr<DeviceBuffer>;

}  // namespace intarsia::opencl
