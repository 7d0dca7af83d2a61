#include "opencl/device/device_memory.h"

#include <utility>

#include "base/error.h"

namespace intarsia::opencl {
namespace {

/// `on_release` runs when the result is destroyed, or if its construction fails.
template <typename Action>
BufferPtr wrap_buffer(Action on_release, cl_mem buffer, size_t size) {
  struct Holder {
    std::shared_ptr<void> release_guard;
    DeviceBuffer wrapped;
    Holder(std::shared_ptr<void> action, cl_mem buffer, size_t size)
        : release_guard(std::move(action)), wrapped(buffer, 0, size) {}
  };
  const auto holder = std::make_shared<Holder>(std::shared_ptr<void>(nullptr, std::move(on_release)), buffer, size);
  return {holder, &holder->wrapped};
}

}  // namespace

void DeviceMemory::check_buffer_size(size_t size) const {
  if (size <= device_.max_buffer_size) return;
  fail(ErrorCode::resource_exhausted, "a buffer of {} bytes is needed, which exceeds the limit of {} on {}", size,
       device_.max_buffer_size, device_.name);
}

/// The caller of this and of `discard` holds `mutex_`.
DeviceMemory::Allocation DeviceMemory::create(size_t size, cl_mem_flags flags, const void* content) {
  check_buffer_size(size);
  if (size > device_.memory - used_bytes_) discard(spare_);
  if (size > device_.memory - used_bytes_) {
    fail(ErrorCode::resource_exhausted, "cannot allocate {} bytes: {} has {} of {} bytes free", size, device_.name,
         device_.memory - used_bytes_, device_.memory);
  }
  Owned<cl_mem> buffer(
      call_checked("clCreateBuffer", clCreateBuffer, device_.context.get(), flags, size, const_cast<void*>(content)));
  used_bytes_ += size;
  return {std::move(buffer), size};
}

void DeviceMemory::discard(Allocation& allocation) { used_bytes_ -= std::exchange(allocation, {}).size; }

BufferPtr DeviceMemory::allocate(size_t size) {
  const auto allocation = std::make_shared<Allocation>();
  {
    const std::lock_guard lock(mutex_);
    if (spare_.size >= size && spare_.size - size <= size / 8) {
      *allocation = std::exchange(spare_, {});
    } else {
      // Where memory is shared, this flag makes mappings zero-copy.
      *allocation = create(size, device_.shares_host_memory ? CL_MEM_ALLOC_HOST_PTR : CL_MEM_READ_WRITE, nullptr);
    }
  }
  const auto recycle = [this, allocation](void*) {
    const std::lock_guard lock(mutex_);
    if (is_recycling_) std::swap(spare_, *allocation);
    discard(*allocation);
  };
  return wrap_buffer(recycle, allocation->buffer.get(), size);
}

BufferPtr DeviceMemory::upload(std::span<const std::byte> bytes) {
  return create_constant(bytes.size(), CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR, bytes.data());
}

BufferPtr DeviceMemory::allocate_constant(size_t size) { return create_constant(size, CL_MEM_READ_WRITE, nullptr); }

BufferPtr DeviceMemory::create_constant(size_t size, cl_mem_flags flags, const void* content) {
  const auto allocation = std::make_shared<Allocation>();
  {
    const std::lock_guard lock(mutex_);
    *allocation = create(size, flags, content);
  }
  const auto release = [this, allocation](void*) {
    const std::lock_guard lock(mutex_);
    discard(*allocation);
  };
  return wrap_buffer(release, allocation->buffer.get(), size);
}

void DeviceMemory::set_recycling(bool is_enabled) {
  const std::lock_guard lock(mutex_);
  is_recycling_ = is_enabled;
  if (!is_enabled) discard(spare_);
}

BufferPtr DeviceMemory::import(const IntarsiaPluginExternal& memory) {
  return memory.source == INTARSIA_PLUGIN_HOST_MEMORY ? import_host(memory) : import_buffer(memory);
}

BufferPtr DeviceMemory::import_host(const IntarsiaPluginExternal& memory) {
  check_buffer_size(memory.size);
  const auto start = reinterpret_cast<uintptr_t>(memory.address);
  const cl_mem_flags flags = CL_MEM_USE_HOST_PTR | (memory.read_only ? CL_MEM_READ_ONLY : CL_MEM_READ_WRITE);
  Owned<cl_mem> buffer;
  {
    const std::lock_guard lock(mutex_);
    const auto next = imported_ranges_.lower_bound(start + memory.size);
    if (next != imported_ranges_.begin() && std::prev(next)->second > start) {
      fail(ErrorCode::backend, "the host memory overlaps an existing import, which OpenCL leaves undefined");
    }
    buffer.reset(
        call_checked("clCreateBuffer", clCreateBuffer, device_.context.get(), flags, memory.size, memory.address));
    imported_ranges_.emplace(start, start + memory.size);
  }
  const auto unregister = [this, start](void*) {
    const std::lock_guard lock(mutex_);
    imported_ranges_.erase(start);
  };
  return wrap_buffer(unregister, buffer.get(), memory.size);
}

BufferPtr DeviceMemory::import_buffer(const IntarsiaPluginExternal& memory) const {
  auto* buffer = static_cast<cl_mem>(memory.address);
  INTARSIA_REQUIRE(get_info<cl_context>(clGetMemObjectInfo, buffer, CL_MEM_CONTEXT) == device_.context.get(),
                   "the cl_mem belongs to another context; create it in the CL_MEM_CONTEXT of an exported handle");
  INTARSIA_REQUIRE(get_info<cl_mem_object_type>(clGetMemObjectInfo, buffer, CL_MEM_TYPE) == CL_MEM_OBJECT_BUFFER,
                   "the cl_mem is an image, not a buffer");
  const auto size = get_info<size_t>(clGetMemObjectInfo, buffer, CL_MEM_SIZE);
  INTARSIA_REQUIRE(memory.offset <= size && memory.size <= size - memory.offset,
                   "the cl_mem has {} bytes, too few for {} at offset {}", size, memory.size, memory.offset);
  const auto flags = get_info<cl_mem_flags>(clGetMemObjectInfo, buffer, CL_MEM_FLAGS);
  INTARSIA_REQUIRE(!(flags & CL_MEM_WRITE_ONLY), "the cl_mem is write-only, and kernels read their results back");
  INTARSIA_REQUIRE(memory.read_only || !(flags & CL_MEM_READ_ONLY), "the cl_mem is read-only; import it as such");
  return std::make_shared<DeviceBuffer>(buffer, memory.offset, memory.size);
}

void* DeviceMemory::map(DeviceBuffer& buffer, size_t offset, size_t size, uint32_t access, bool blocking) const {
  buffer.check_deferred_status();
  const cl_map_flags flags =
      (access & INTARSIA_PLUGIN_READ ? CL_MAP_READ : 0) | (access & INTARSIA_PLUGIN_WRITE ? CL_MAP_WRITE : 0);
  void* address = call_checked("clEnqueueMapBuffer", clEnqueueMapBuffer, queue_.get(), buffer.get_handle(), blocking,
                               flags, offset, size, 0, nullptr, nullptr);
  if (!blocking) check_status(clFlush(queue_.get()), "clFlush");
  return address;
}

void DeviceMemory::wait() const { check_status(clFinish(queue_.get()), "clFinish"); }

void DeviceMemory::unmap(DeviceBuffer& buffer, void* address) const {
  buffer.defer_status(clEnqueueUnmapMemObject(queue_.get(), buffer.get_handle(), address, 0, nullptr, nullptr));
  buffer.defer_status(clFinish(queue_.get()));  // The kernels that follow are on other queues.
}

}  // namespace intarsia::opencl
