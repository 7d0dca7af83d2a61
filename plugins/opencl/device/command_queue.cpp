#include "opencl/device/command_queue.h"

#include <cstring>
#include <utility>

#include "base/error.h"

namespace intarsia::opencl {
namespace {

/// Mobile drivers submit nothing until a flush, and the device should work while the host enqueues the rest.
constexpr size_t launches_per_flush = 16;

}  // namespace

CommandQueue::CommandQueue(const Device& device) : queue_(device.make_queue()), staging_(device, queue_.get()) {
  fault_flag_.reset(call_checked("clCreateBuffer", clCreateBuffer, device.context.get(), CL_MEM_COPY_HOST_PTR,
                                 sizeof(fault_), &fault_));
}

BoundKernel& CommandQueue::find_kernel(const LaunchPtr& launch) {
  if (const auto found = kernels_.find(launch.get()); found != kernels_.end()) return found->second.kernel;
  if (kernels_.size() >= pruning_size_) {
    std::erase_if(kernels_, [](const auto& entry) { return entry.second.launch.expired(); });
    pruning_size_ = 2 * kernels_.size();
  }
  CachedKernel entry{launch, BoundKernel(*launch, fault_flag_.get())};
  return kernels_.emplace(launch.get(), std::move(entry)).first->second.kernel;
}

void CommandQueue::enqueue_launch(const LaunchPtr& launch, const IntarsiaPluginBuffer* buffers) {
  BoundKernel& kernel = find_kernel(launch);
  kernel.bind_buffers(buffers);
  may_have_fault_ |= launch->reports_faults;
  kernel.enqueue(queue_.get());
  if (++launch_count_ % launches_per_flush == 0) check_status(clFlush(queue_.get()), "clFlush");
}

void CommandQueue::enqueue_upload(const void* source, const IntarsiaPluginBuffer& destination) {
  DeviceBuffer& buffer = *get_device_buffer(destination.object);
  buffer.check_deferred_status();
  std::byte* staged = staging_.allocate(destination.size);
  if (staged) source = std::memcpy(staged, source, destination.size);
  check_status(clEnqueueWriteBuffer(queue_.get(), buffer.get_handle(), /*blocking_write=*/!staged, destination.offset,
                                    destination.size, source, 0, nullptr, nullptr),
               "clEnqueueWriteBuffer");
}

void CommandQueue::enqueue_download(const IntarsiaPluginBuffer& source, void* destination) {
  enqueue_read(get_device_buffer(source.object)->get_handle(), source.offset, source.size, destination);
}

void CommandQueue::enqueue_read(cl_mem buffer, size_t offset, size_t size, void* destination) {
  std::byte* staged = staging_.allocate(size);
  check_status(clEnqueueReadBuffer(queue_.get(), buffer, CL_FALSE, offset, size, staged ? staged : destination, 0,
                                   nullptr, nullptr),
               "clEnqueueReadBuffer");
  if (staged) downloads_.push_back({{staged, size}, destination});
}

void CommandQueue::finish() {
  launch_count_ = 0;
  try {
    if (std::exchange(may_have_fault_, false)) enqueue_read(fault_flag_.get(), 0, sizeof(fault_), &fault_);
    check_status(clFinish(queue_.get()), "clFinish");
  } catch (...) {
    downloads_.clear();  // Their destinations do not outlive this call.
    throw;
  }
  for (const auto& [source, destination] : downloads_) std::memcpy(destination, source.data(), source.size());
  downloads_.clear();
  staging_.reset();
  if (std::exchange(fault_, 0) == 0) return;
  check_status(
      clEnqueueWriteBuffer(queue_.get(), fault_flag_.get(), CL_TRUE, 0, sizeof(fault_), &fault_, 0, nullptr, nullptr),
      "clEnqueueWriteBuffer");
  fail(ErrorCode::invalid_argument, "an index of a Gather is out of range; run on \"cpu\" to get its value");
}

}  // namespace intarsia::opencl
