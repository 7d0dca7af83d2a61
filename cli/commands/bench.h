#pragma once

#include "intarsia/description.h"

namespace intarsia::cli {

/// The results of `bench`.
struct BenchmarkResult {
  int threads = 0;
  size_t working_memory = 0;
  std::chrono::nanoseconds load_time{};
  std::chrono::nanoseconds first_run{};
  std::vector<std::chrono::nanoseconds> runs;  ///< In ascending order.
  /// From separate profiled runs. Each step has its median duration.
  std::vector<StepRecord> steps;
  std::vector<NodeDescription> nodes;

  std::chrono::nanoseconds get_percentile(size_t percent) const { return runs[(runs.size() - 1) * percent / 100]; }
};

}  // namespace intarsia::cli
