#pragma once

#include <atomic>

namespace intarsia::runtime {

/// A scoped, non-blocking lock on an object.
class ExclusiveUseGuard {
 public:
  /// Throws ErrorCode::invalid_state with `error_message` if `in_use` is already set.
  ExclusiveUseGuard(std::atomic<bool>& in_use, const char* error_message);
  ~ExclusiveUseGuard() { in_use_.store(false, std::memory_order_release); }
  ExclusiveUseGuard(const ExclusiveUseGuard&) = delete;
  ExclusiveUseGuard& operator=(const ExclusiveUseGuard&) = delete;

 private:
  std::atomic<bool>& in_use_;
};

}  // namespace intarsia::runtime
