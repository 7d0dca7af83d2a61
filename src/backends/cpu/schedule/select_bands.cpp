#include "backends/cpu/schedule/select_bands.h"

#include <algorithm>
#include <numeric>

#include "backends/cpu/schedule/band_step.h"
#include "base/checked_math.h"

namespace intarsia::cpu {
namespace {

// Setting up a kernel call costs tens of cycles.
constexpr int64_t min_call_cycles = 3'000;
constexpr int64_t call_overhead_cycles = 60;

// A band rereads its weights on each call, so they must fit the last-level cache.
constexpr int64_t max_band_weight_bytes = 4 << 20;
constexpr int64_t max_band_tasks = 32;
// A fully materialized tensor above this size goes through the last-level cache, at about this rate.
constexpr int64_t cached_bytes = 384 << 10;
constexpr int64_t uncached_bytes_per_cycle = 24;
// With several threads, a fully materialized tensor of any size is written to cache lines that another core owns.
constexpr int64_t contended_bytes_per_cycle = 16;

/// Returns the number of rows that `task` computes per call in a band.
int64_t compute_band_height(const Task& task, int memory_saving_level) {
  const int64_t row_cycles = std::max<int64_t>(task.cycles / task.rows, 1);
  const int64_t rows = round_up(ceil_div(min_call_cycles, row_cycles), task.min_efficient_rows);
  return round_up(std::clamp<int64_t>(rows >> (2 * memory_saving_level), 1, task.rows), task.row_multiple);
}

class BandSelector {
 public:
  BandSelector(const TaskList& list, const BufferUses& uses, int thread_count, int memory_saving_level)
      : list_(list),
        uses_(uses),
        thread_count_(thread_count),
        memory_saving_level_(memory_saving_level),
        task_count_(std::ssize(list.tasks)),
        tasks_(task_count_),
        thread_rows_(task_count_) {
    heights_.reserve(task_count_);
    for (const Task& task : list.tasks) {
      tasks_[heights_.size()].standalone_cycles = static_cast<int64_t>(partition_task(task, thread_count).cycles);
      heights_.push_back(compute_band_height(task, memory_saving_level));
    }
    for (BufferId buffer = 0; buffer < list.buffers.size(); ++buffer) analyze_buffer(buffer);
    int64_t live = 0;
    for (TaskInfo& task : tasks_) {
      task.live_bytes_after = live += task.allocated_bytes - task.freed_bytes;
      std::ranges::sort(task.rings, {}, &RingSaving::last_task);
    }
  }

  std::vector<Band> select() {
    std::vector<int64_t> peak(task_count_ + 1, INT64_MAX);
    peak[0] = 0;
    for (int64_t end = 1; end <= task_count_; ++end) {
      for_each_band_ending_at(end, [&](int64_t begin, int64_t bytes, int64_t /*cycles*/) {
        peak[end] = std::min(peak[end], std::max(peak[begin], bytes));
      });
    }

    // The margin is the precision of the estimates.
    const int64_t max_bytes = peak[task_count_] + peak[task_count_] / 32;
    std::vector<int64_t> cost(task_count_ + 1, INT64_MAX);
    std::vector<int64_t> start(task_count_ + 1);
    cost[0] = 0;
    for (int64_t end = 1; end <= task_count_; ++end) {
      for_each_band_ending_at(end, [&](int64_t begin, int64_t bytes, int64_t cycles) {
        if (bytes > max_bytes || cost[begin] == INT64_MAX || cost[begin] + cycles >= cost[end]) return;
        cost[end] = cost[begin] + cycles;
        start[end] = begin;
      });
    }

    std::vector<Band> bands;
    for (int64_t end = task_count_; end > 0; end = start[end])
      bands.push_back(plan_band(list_, uses_, {start[end], end}, heights_, thread_count_));
    std::ranges::reverse(bands);
    return bands;
  }

 private:
  struct RingSaving {
    int64_t last_task;
    int64_t full_bytes;
    int64_t ring_bytes;
  };
  struct TaskInfo {
    int64_t standalone_cycles = 0;
    int64_t allocated_bytes = 0;
    int64_t freed_bytes = 0;
    int64_t live_bytes_after = 0;
    int64_t band_limit = INT64_MAX;  // The first later task that cannot share a band with this one.
    std::vector<RingSaving> rings;   // For the buffers that this task uses first.
  };

  void analyze_buffer(BufferId buffer) {
    const std::span uses = uses_.get_uses(buffer);
    for (size_t i = 0; i < uses.size(); ++i) {
      int64_t& limit = tasks_[uses[i].task].band_limit;
      for (size_t j = i + 1; j < uses.size() && uses[j].task < uses[i].task + max_band_tasks; ++j) {
        if (has_dependency(uses[i], uses[j]) && !uses[i].has_same_row_layout(uses[j]))
          limit = std::min<int64_t>(limit, uses[j].task);
      }
    }
    const TaskList::Buffer& full_buffer = list_.buffers[buffer];
    if (uses.empty() || full_buffer.boundary != no_tensor) return;
    tasks_[uses.front().task].allocated_bytes += full_buffer.bytes;
    tasks_[uses.back().task].freed_bytes += full_buffer.bytes;
    if (uses.back().task - uses.front().task < max_band_tasks && can_be_ring(full_buffer, uses)) {
      tasks_[uses.front().task].rings.push_back(
          {uses.back().task, full_buffer.bytes,
           std::min(full_buffer.bytes, estimate_ring_rows(uses) * uses.front().row_bytes)});
    }
  }

  Range get_middle_window(const BufferUse& use) const {
    const Task& task = list_.tasks[use.task];
    const int64_t height = std::min(heights_[use.task], task.rows);
    const int64_t begin = (task.rows - height) / 2 / height * height;
    return get_accessed_rows(task, use, {begin, begin + height});
  }

  /// Estimates the ring size that `plan_band` computes: the largest window of rows accessed, plus the rows that stay
  /// live while the tasks between the first and last consumer run ahead.
  int64_t estimate_ring_rows(std::span<const BufferUse> uses) const {
    const int64_t rows = uses.front().rows;
    int64_t window = 0;
    for (const BufferUse& use : uses) window = std::max(window, get_middle_window(use).size());
    const auto first_read = std::ranges::find(uses, false, &BufferUse::is_write);
    int64_t pending_rows = 0;
    for (int32_t index = first_read == uses.end() ? uses.back().task : first_read->task + 1; index <= uses.back().task;
         ++index) {
      const Task& task = list_.tasks[index];
      if (!task.is_row_wise || task.inputs.empty() || task.inputs[0].layout.rank() == 0) continue;
      const int64_t input_rows = std::max<int64_t>(task.inputs[0].layout.shape[0], 1);
      const int64_t halo =
          get_middle_window({.task = index}).size() - std::min(heights_[index], task.rows) * input_rows / task.rows;
      if (halo > 0) pending_rows += ceil_div((halo / 2 + heights_[index] - 1) * rows, input_rows);
    }
    return round_up(window + pending_rows, heights_[uses.front().task]);
  }

  /// Whether task `index` can run in a multithreaded band that ends before `end`, where threads share no written rows.
  /// If this requires the band to include an earlier task, lowers `max_begin` to that task.
  bool can_split_across_threads(int64_t index, int64_t end, int64_t& max_begin) const {
    const Task& task = list_.tasks[index];
    if (task.outputs.size() != 1) return false;
    const BufferId output = task.outputs[0].buffer;
    if (std::ranges::all_of(uses_.get_uses(output, {index + 1, end}), &BufferUse::is_write)) return true;
    const std::span uses = uses_.get_uses(output);
    max_begin = std::min<int64_t>(max_begin, uses.front().task);
    return uses.back().task < end && can_be_ring(list_.buffers[output], uses);
  }

  /// Returns the cycles of task `index` in a band that ends before `end`, minus its standalone cycles.
  int64_t estimate_added_cycles(int64_t index, int64_t end, int64_t band_weights) {
    const Task& task = list_.tasks[index];
    const std::span later = std::span(thread_rows_).first(end).subspan(index + 1);
    thread_rows_[index] = thread_count_ == 1
                              ? Range{0, task.rows}
                              : get_thread_rows(list_, uses_, index, later, thread_count_ / 2, thread_count_);
    const Range rows = thread_rows_[index];
    const int64_t row_units = ceil_div(std::max<int64_t>(rows.size(), 0), task.row_multiple);
    const auto cycles = static_cast<int64_t>(static_cast<double>(task.cycles) * static_cast<double>(row_units) /
                                             static_cast<double>(ceil_div(task.rows, task.row_multiple)));
    const int64_t calls = ceil_div(row_units * task.row_multiple, heights_[index]);
    // Each thread loads all the weights, and a longer band evicts more of them from the inner caches.
    const int64_t weight_load_cycles = task.weight_bytes / uncached_bytes_per_cycle * (thread_count_ > 1) +
                                       cycles / 256 * (1 + band_weights / cached_bytes);
    return cycles + calls * call_overhead_cycles + weight_load_cycles - tasks_[index].standalone_cycles;
  }

  int64_t estimate_saved_cycles(const RingSaving& ring) const {
    if (thread_count_ > 1) return ring.full_bytes / thread_count_ / contended_bytes_per_cycle;
    return ring.full_bytes > cached_bytes ? (ring.full_bytes - ring.ring_bytes) / uncached_bytes_per_cycle : 0;
  }

  /// Calls `visit(begin, bytes, cycles)` for each valid band that ends at `end`, shortest first. `bytes` is the live
  /// memory while it runs; `cycles` is the time that it adds, or saves if negative.
  template <typename Visit>
  void for_each_band_ending_at(int64_t end, const Visit& visit) {
    int64_t bytes = tasks_[end - 1].live_bytes_after;
    visit(end - 1, bytes + tasks_[end - 1].freed_bytes + list_.tasks[end - 1].scratch_bytes * thread_count_, 0);
    int64_t scratch = 0;
    int64_t weights = 0;
    int64_t cycles = 0;
    int64_t standalone_cycles = 0;
    int64_t max_begin = end - 2;
    for (int64_t begin = end - 1; begin >= std::max<int64_t>(end - max_band_tasks, 0); --begin) {
      const Task& task = list_.tasks[begin];
      weights += heights_[begin] < task.rows ? task.weight_bytes : 0;
      if (!task.is_row_wise || tasks_[begin].band_limit < end ||
          (memory_saving_level_ == 0 && weights > max_band_weight_bytes))
        return;
      if (thread_count_ > 1 && !can_split_across_threads(begin, end, max_begin)) return;
      bytes += tasks_[begin].freed_bytes;
      scratch = std::max(scratch, task.scratch_bytes * thread_count_);
      cycles += estimate_added_cycles(begin, end, weights);
      standalone_cycles += tasks_[begin].standalone_cycles;
      for (const RingSaving& ring : tasks_[begin].rings) {
        if (ring.last_task >= end) break;
        bytes -= ring.full_bytes - ring.ring_bytes * thread_count_;
        cycles -= estimate_saved_cycles(ring);
      }
      // The single-thread estimate is pessimistic. The multithreaded one is not: halo rows are computed twice.
      const bool is_fast_enough =
          cycles <= standalone_cycles / (thread_count_ > 1 && memory_saving_level_ == 0 ? 128 : 24)
                        << (2 * memory_saving_level_);
      if (begin <= max_begin && is_fast_enough) visit(begin, bytes + scratch, cycles);
    }
  }

  const TaskList& list_;
  const BufferUses& uses_;
  int thread_count_;
  int memory_saving_level_;
  int64_t task_count_;
  std::vector<TaskInfo> tasks_;
  std::vector<int64_t> heights_;
  std::vector<Range> thread_rows_;  // Each task's rows for a middle thread of the candidate band.
};

}  // namespace

std::vector<Band> select_bands(const TaskList& list, const BufferUses& uses, int thread_count,
                               int memory_saving_level) {
  return BandSelector(list, uses, thread_count, memory_saving_level).select();
}

}  // namespace intarsia::cpu
