#pragma once

#include <map>
#include <mutex>
#include <span>

#include "intarsia/plugin.h"
#include "opencl/device/device.h"
#include "opencl/device/device_buffer.h"

namespace intarsia::opencl {

/// The factory and the memory manager of one device. Thread-safe. It outlives its buffers.
///
/// Drivers allocate lazily and fail late, so it counts bytes against the device's limits, past which it
/// throws ErrorCode::resource_exhausted.
class DeviceMemory {
 public:
  explicit DeviceMemory(const Device& device) : device_(device), queue_(device.make_queue()) {}

  BufferPtr allocate(size_t size);
  /// Returns a read-only buffer that holds `bytes`.
  BufferPtr upload(std::span<const std::byte> bytes);
  /// Returns an uninitialized buffer for a weight, which is never recycled.
  BufferPtr allocate_constant(size_t size);
  /// Wraps host memory, or a buffer of this device's context.
  BufferPtr import(const IntarsiaPluginExternal& memory);
  void check_buffer_size(size_t size) const;

  /// While any working memory lives, the buffer freed last is reused by the next allocation of about its size.
  void set_recycling(bool is_enabled);

  void* map(DeviceBuffer& buffer, size_t offset, size_t size, uint32_t access, bool blocking) const;
  void wait() const;
  void unmap(DeviceBuffer& buffer, void* address) const;

 private:
  struct Allocation {
    Owned<cl_mem> buffer;
    size_t size = 0;
  };

  Allocation create(size_t size, cl_mem_flags flags, const void* content);
  BufferPtr create_constant(size_t size, cl_mem_flags flags, const void* content);
  void discard(Allocation& allocation);
  BufferPtr import_host(const IntarsiaPluginExternal& memory);
  BufferPtr import_buffer(const IntarsiaPluginExternal& memory) const;

  const Device& device_;
  Owned<cl_command_queue> queue_;  // For mappings alone, so that they never wait behind another request's kernels.
  std::mutex mutex_;
  size_t used_bytes_ = 0;
  bool is_recycling_ = false;
  Allocation spare_;
  std::map<uintptr_t, uintptr_t> imported_ranges_;  // Imported host ranges, from start address to end address.
};

}  // namespace intarsia::opencl
