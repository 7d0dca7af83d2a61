#pragma once

#include <cstdint>

namespace intarsia {

/// Scope guard that flushes denormals to zero on this thread, since arithmetic on them can be 100x slower. The
/// destructor restores the previous floating-point mode.
class FlushDenormals {
 public:
  FlushDenormals();
  ~FlushDenormals();
  FlushDenormals(const FlushDenormals&) = delete;
  FlushDenormals& operator=(const FlushDenormals&) = delete;

 private:
  uint64_t saved_mode_;
};

}  // namespace intarsia
