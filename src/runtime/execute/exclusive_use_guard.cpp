#include "runtime/execute/exclusive_use_guard.h"

#include "intarsia/error.h"

namespace intarsia::runtime {

ExclusiveUseGuard::ExclusiveUseGuard(std::atomic<bool>& in_use, const char* error_message) : in_use_(in_use) {
  if (in_use.exchange(true, std::memory_order_acquire)) throw Error(ErrorCode::invalid_state, error_message);
}

}  // namespace intarsia::runtime
