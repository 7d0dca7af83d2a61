#pragma once

#include "opencl/device/device.h"

namespace intarsia::opencl {

/// Pinned host memory for one queue's transfers, which the device reads and writes by DMA without blocking the host.
class StagingBuffer {
 public:
  /// `queue` outlives this object.
  StagingBuffer(const Device& device, cl_command_queue queue) : device_(device), queue_(queue) {}
  ~StagingBuffer() { release(); }
  StagingBuffer(const StagingBuffer&) = delete;
  StagingBuffer& operator=(const StagingBuffer&) = delete;

  /// Returns `size` bytes that are valid until `reset`, or null if they exceed the capacity.
  std::byte* allocate(size_t size);
  /// Frees every allocation, and grows the capacity to what was requested. The queue must be idle.
  void reset();

 private:
  void release();

  const Device& device_;
  cl_command_queue queue_;
  Owned<cl_mem> buffer_;
  std::byte* data_ = nullptr;
  size_t capacity_ = 0;
  size_t requested_size_ = 0;
};

}  // namespace intarsia::opencl
