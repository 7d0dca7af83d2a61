#pragma once

#include <cstdint>

namespace intarsia::plan {

/// Knuth's MMIX linear congruential generator. Unlike std::uniform_real_distribution, it gives the same sequence with
/// every standard library.
class RandomGenerator {
 public:
  /// Returns a value in [0, 1).
  double generate_uniform() {
    state_ = state_ * 6364136223846793005U + 1442695040888963407U;
    return static_cast<double>(state_ >> 11) * 0x1p-53;
  }

 private:
  uint64_t state_ = 0;
};

}  // namespace intarsia::plan
