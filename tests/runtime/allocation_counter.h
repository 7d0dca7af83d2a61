#pragma once

#include <atomic>
#include <cstdint>

/// Linking allocation_counter.cpp replaces `operator new` with one that counts allocations and can inject failures.
namespace intarsia::test {

inline std::atomic<int64_t> allocation_count = 0;
inline std::atomic<int64_t> allocated_bytes = 0;

/// Within this object's scope, one allocation fails after `skip_count` successful ones.
class FailingAllocation {
 public:
  explicit FailingAllocation(int64_t skip_count) { failing_index = allocation_count + skip_count; }
  ~FailingAllocation() { failing_index = -1; }
  FailingAllocation(const FailingAllocation&) = delete;
  FailingAllocation& operator=(const FailingAllocation&) = delete;

  static bool was_triggered() { return allocation_count > failing_index; }

  static inline std::atomic<int64_t> failing_index = -1;
};

}  // namespace intarsia::test
