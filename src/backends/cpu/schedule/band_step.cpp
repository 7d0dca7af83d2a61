#include "backends/cpu/schedule/band_step.h"

#include <algorithm>

#include "base/checked_math.h"

namespace intarsia::cpu {
namespace {

// Cost of dispatching work to an idle thread and joining it.
constexpr int64_t dispatch_cycles = 3'000;
constexpr int64_t min_part_cycles = 2 * dispatch_cycles;
constexpr double weight_bytes_per_cycle = 20;
// Reading data that another core wrote is much slower.
constexpr double cross_core_bytes_per_cycle = 4;

double get_byte_size(const BufferView& view) {
  return static_cast<double>(view.layout.element_count() * size_of(view.dtype));
}

}  // namespace

TaskPartitioning partition_task(const Task& task, int thread_count) {
  TaskPartitioning best{.cycles = static_cast<double>(task.cycles)};
  const int64_t max_parts = std::min<int64_t>(thread_count, task.cycles / min_part_cycles);
  if (max_parts < 2) return best;
  const int64_t row_units = ceil_div(task.rows, task.row_multiple);
  const double moved_bytes =
      (task.inputs.empty() ? 0 : get_byte_size(task.inputs[0])) + get_byte_size(task.outputs[0]) / 2;

  // Splitting rows makes each thread read all the weights. Splitting column blocks makes each thread read all the
  // input, and leaves its output in a different core's cache than the next task's rows need.
  for (int64_t row_parts = std::min(max_parts, row_units); row_parts >= 1; --row_parts) {
    const int64_t column_parts = std::min(max_parts / row_parts, task.column_blocks);
    const double row_fraction = static_cast<double>(ceil_div(row_units, row_parts)) / static_cast<double>(row_units);
    const double column_fraction =
        static_cast<double>(ceil_div(task.column_blocks, column_parts)) / static_cast<double>(task.column_blocks);
    const double cycles =
        dispatch_cycles + static_cast<double>(task.cycles) * row_fraction * column_fraction +
        static_cast<double>(task.weight_bytes) * column_fraction * (1 - row_fraction) / weight_bytes_per_cycle +
        moved_bytes * row_fraction * (1 - column_fraction) / cross_core_bytes_per_cycle;
    if (cycles < best.cycles) best = {row_parts, column_parts, cycles};
  }
  return best;
}

void BandStep::run(const StepContext& context) const {
  const auto run_part = [&](int64_t part, int thread) {
    for (size_t index = part == 0 ? 0 : part_ends[part - 1]; index < part_ends[part]; ++index) {
      const WorkItem& item = work_items[index];
      item.kernel->run(
          {context.buffers, thread, locations.data() + item.first_input, locations.data() + item.first_output, scratch},
          item.rows, item.column_blocks);
    }
  };
  if (part_ends.size() == 1) return run_part(0, 0);
  context.pool->parallel_for(std::ssize(part_ends), run_part);
}

}  // namespace intarsia::cpu
