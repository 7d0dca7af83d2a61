#pragma once

#include <unordered_map>

#include "opencl/device/bound_kernel.h"
#include "opencl/device/staging_buffer.h"

namespace intarsia::opencl {

/// One working memory's in-order queue, with its kernel objects and staging memory. One thread uses it at a time.
class CommandQueue {
 public:
  explicit CommandQueue(const Device& device);

  void enqueue_launch(const LaunchPtr& launch, const IntarsiaPluginBuffer* buffers);
  /// `source` has been read when this returns.
  void enqueue_upload(const void* source, const IntarsiaPluginBuffer& destination);
  /// `destination` has been written when `finish` returns.
  void enqueue_download(const IntarsiaPluginBuffer& source, void* destination);
  /// Waits for the queue. Throws ErrorCode::invalid_argument if a kernel reported a fault.
  void finish();

 private:
  struct CachedKernel {
    std::weak_ptr<const Launch> launch;  ///< Keeps the launch's address, which is the key, from being reused.
    BoundKernel kernel;
  };
  struct StagedDownload {
    std::span<const std::byte> source;
    void* destination;
  };

  BoundKernel& find_kernel(const LaunchPtr& launch);
  void enqueue_read(cl_mem buffer, size_t offset, size_t size, void* destination);

  Owned<cl_command_queue> queue_;
  StagingBuffer staging_;
  std::vector<StagedDownload> downloads_;
  Owned<cl_mem> fault_flag_;
  cl_int fault_ = 0;
  bool may_have_fault_ = false;
  size_t launch_count_ = 0;  // Since the last `finish`.
  std::unordered_map<const Launch*, CachedKernel> kernels_;
  size_t pruning_size_ = 0;
};

}  // namespace intarsia::opencl
