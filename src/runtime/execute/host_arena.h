#pragma once

#include <atomic>

#include "intarsia/tensor_handle_factory.h"
#include "runtime/execute/exclusive_use_guard.h"

namespace intarsia::runtime {

/// The implementation of Arena.
class HostArena {
 public:
  HostArena() = default;
  explicit HostArena(std::span<std::byte> bytes);

  ExclusiveUseGuard lock_or_throw() {
    return {in_use_, "the shared arena is in use; serialize the runs of its models, or use one arena per model"};
  }
  size_t size() const { return size_.load(std::memory_order_relaxed); }

  // The caller must hold the lock.
  const std::shared_ptr<Storage>& storage() const { return storage_; }
  void reserve(const TensorHandleFactory& factory, size_t bytes);

 private:
  std::shared_ptr<Storage> storage_;
  std::atomic<size_t> size_ = 0;
  std::atomic<bool> in_use_ = false;
  bool is_caller_owned_ = false;
};

}  // namespace intarsia::runtime
