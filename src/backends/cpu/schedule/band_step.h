#pragma once

#include "backends/cpu/schedule/band.h"

namespace intarsia::cpu {

/// How a task outside a band is partitioned across threads.
struct TaskPartitioning {
  int64_t row_parts = 1;
  int64_t column_parts = 1;
  double cycles = 0;  ///< Estimated cycles until the last part finishes.

  int64_t part_count() const { return row_parts * column_parts; }
};

/// Returns the partitioning with the lowest estimated cycles.
TaskPartitioning partition_task(const Task& task, int thread_count);

/// A band or a single task, as parts that each run on one thread.
class BandStep final : public Step {
 public:
  struct WorkItem {
    const Kernel* kernel;
    uint32_t first_input;  ///< Index into `locations`.
    uint32_t first_output;
    Range rows;
    Range column_blocks;
  };

  std::vector<std::unique_ptr<Kernel>> kernels;
  std::vector<OperandLocation> locations;
  OperandLocation scratch;
  std::vector<WorkItem> work_items;
  std::vector<size_t> part_ends;  ///< End index of each part in `work_items`.

  void run(const StepContext& context) const override;
};

}  // namespace intarsia::cpu
