#include "opencl/device/staging_buffer.h"

#include <algorithm>
#include <utility>

#include "base/checked_math.h"

namespace intarsia::opencl {
namespace {

/// Pinned memory cannot be swapped out. Transfers past this limit use the driver's own, slower staging.
constexpr size_t max_staging_size = size_t{64} << 20;
constexpr int64_t staging_alignment = 256;

}  // namespace

std::byte* StagingBuffer::allocate(size_t size) {
  // A device that shares the host's memory has no DMA to gain.
  if (device_.shares_host_memory || size > max_staging_size - requested_size_) return nullptr;
  const size_t offset = requested_size_;
  requested_size_ += round_up(size, staging_alignment);
  return requested_size_ <= capacity_ ? data_ + offset : nullptr;
}

void StagingBuffer::reset() {
  const size_t requested_size = std::exchange(requested_size_, 0);
  if (requested_size <= capacity_) return;
  const size_t capacity = std::clamp(2 * capacity_, requested_size, max_staging_size);
  release();
  buffer_.reset(
      call_checked("clCreateBuffer", clCreateBuffer, device_.context.get(), CL_MEM_ALLOC_HOST_PTR, capacity, nullptr));
  data_ = static_cast<std::byte*>(call_checked("clEnqueueMapBuffer", clEnqueueMapBuffer, queue_, buffer_.get(), CL_TRUE,
                                               CL_MAP_READ | CL_MAP_WRITE, 0, capacity, 0, nullptr, nullptr));
  capacity_ = capacity;
}

void StagingBuffer::release() {
  if (data_) {
    // After a failure here the buffer is released all the same.
    clEnqueueUnmapMemObject(queue_, buffer_.get(), std::exchange(data_, nullptr), 0, nullptr, nullptr);
    clFinish(queue_);
  }
  buffer_.reset();
  capacity_ = 0;
}

}  // namespace intarsia::opencl
