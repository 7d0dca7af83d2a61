#pragma once

#include <cstdint>

namespace intarsia::plan {

/// Measures a search in steps instead of time, which keeps it deterministic. A step is about one visit to an item or a
/// section.
class StepCounter {
 public:
  void add_steps(uint64_t steps) { step_count_ += steps; }
  uint64_t step_count() const { return step_count_; }

 private:
  uint64_t step_count_ = 0;
};

}  // namespace intarsia::plan
