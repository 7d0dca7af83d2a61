#include "backends/cpu/schedule/band.h"

#include <algorithm>

#include "base/checked_math.h"

namespace intarsia::cpu {
namespace {

/// Simulates a band. A task runs only on demand from a later task, which minimizes the number of live rows.
class BandPlanner {
 public:
  BandPlanner(const TaskList& list, const BufferUses& uses, Range tasks, std::span<const int64_t> heights)
      : list_(list), uses_(uses), heights_(heights), band_{tasks}, progress_(tasks.size()) {
    std::vector<BufferId> buffers;
    for (int64_t task = tasks.begin; task < tasks.end; ++task) {
      for_each_view(list.tasks[task], [&](const BufferView& view) { buffers.push_back(view.buffer); });
    }
    std::ranges::sort(buffers);
    buffers.erase(std::unique(buffers.begin(), buffers.end()), buffers.end());
    for (const BufferId buffer : buffers) add_dependencies(buffer);
  }

  Band plan(int64_t thread_count) && {
    std::vector<Range> rows(band_.tasks.size());
    for (int64_t thread = 0; thread < thread_count; ++thread) {
      for (int64_t i = std::ssize(rows); i-- > 0;) {
        const int64_t task = band_.tasks.begin + i;
        rows[i] = thread_count == 1
                      ? Range{0, list_.tasks[task].rows}
                      : get_thread_rows(list_, uses_, task, std::span(rows).subspan(i + 1), thread, thread_count);
        get_progress(task).remaining = rows[i];
      }
      for (Band::Ring& ring : band_.rings) {
        int64_t first = INT64_MAX;
        for (const BufferUse& use : uses_.get_uses(ring.buffer))
          first = use.is_write ? std::min(first, get_progress(use.task).remaining.begin) : first;
        ring.first_rows.push_back(first);
      }
      band_.thread_calls.emplace_back();
      // Tasks with no consumer in the band advance in lockstep, so that a shared input is consumed evenly.
      while (const auto task = find_least_advanced(true)) advance(*task);
      while (const auto task = find_least_advanced(false)) advance(*task);
    }
    for (Band::Ring& ring : band_.rings) {
      // Round up to the first writer's call height, so that none of its calls wraps around the ring buffer.
      const BufferUse& writer = uses_.get_uses(ring.buffer).front();
      ring.rows = std::min(round_up(std::max<int64_t>(ring.rows, 1), heights_[writer.task]), writer.rows);
    }
    return std::move(band_);
  }

 private:
  struct Dependency {
    const BufferUse* use;
    const BufferUse* earlier;
  };
  struct Progress {
    Range remaining;
    bool has_consumers = false;
    std::vector<Dependency> dependencies;
    std::vector<size_t> rings_written;
  };

  Progress& get_progress(int64_t task) { return progress_[task - band_.tasks.begin]; }
  bool is_done(int64_t task) { return get_progress(task).remaining.size() <= 0; }

  Range get_next_rows(int64_t task) {
    const Range remaining = get_progress(task).remaining;
    return {
        remaining.begin,
        std::min(remaining.begin - remaining.begin % list_.tasks[task].row_multiple + heights_[task], remaining.end)};
  }

  Range get_next_accessed_rows(const BufferUse& use) {
    return get_accessed_rows(list_.tasks[use.task], use, get_next_rows(use.task));
  }

  void add_dependencies(BufferId buffer) {
    const std::span all_uses = uses_.get_uses(buffer);
    const std::span band_uses = uses_.get_uses(buffer, band_.tasks);
    const bool is_ring = band_uses.size() == all_uses.size() && can_be_ring(list_.buffers[buffer], all_uses);
    if (is_ring) band_.rings.push_back({buffer, 0, all_uses.front().row_bytes, {}});
    for (const BufferUse& use : band_uses) {
      if (is_ring && use.is_write) get_progress(use.task).rings_written.push_back(band_.rings.size() - 1);
      for (const BufferUse* earlier = band_uses.data(); earlier != &use; ++earlier) {
        if (!has_dependency(*earlier, use)) continue;
        get_progress(use.task).dependencies.push_back({&use, earlier});
        get_progress(earlier->task).has_consumers |= earlier->is_write;
      }
    }
  }

  std::optional<int64_t> find_least_advanced(bool sinks_only) {
    const auto get_progress_ratio = [&](int64_t task) {
      return static_cast<double>(get_next_rows(task).end) / static_cast<double>(list_.tasks[task].rows);
    };
    std::optional<int64_t> best;
    for (int64_t task = band_.tasks.begin; task < band_.tasks.end; ++task) {
      if (is_done(task) || (sinks_only && get_progress(task).has_consumers)) continue;
      if (!best || get_progress_ratio(task) < get_progress_ratio(*best)) best = task;
    }
    return best;
  }

  void advance(int64_t task) {
    for (const auto& [use, earlier] : get_progress(task).dependencies) {
      const int64_t end = get_next_accessed_rows(*use).end;
      while (!is_done(earlier->task) && get_next_accessed_rows(*earlier).begin < end) advance(earlier->task);
    }
    const Range rows = get_next_rows(task);
    for (const size_t index : get_progress(task).rings_written) {
      Band::Ring& ring = band_.rings[index];
      for (const BufferUse& use : uses_.get_uses(ring.buffer)) {
        if (!is_done(use.task)) ring.rows = std::max(ring.rows, rows.end - get_next_accessed_rows(use).begin);
      }
    }
    band_.thread_calls.back().push_back({static_cast<int32_t>(task - band_.tasks.begin), rows});
    get_progress(task).remaining.begin = rows.end;
  }

  const TaskList& list_;
  const BufferUses& uses_;
  std::span<const int64_t> heights_;
  Band band_;
  std::vector<Progress> progress_;
};

}  // namespace

bool can_be_ring(const TaskList::Buffer& buffer, std::span<const BufferUse> uses) {
  return buffer.boundary == no_tensor && !uses.empty() &&
         std::ranges::all_of(uses, [&](const BufferUse& use) { return use.has_same_row_layout(uses.front()); });
}

Range get_accessed_rows(const Task& task, const BufferUse& use, Range rows) {
  return use.is_write ? rows : task.kernel->get_input_row_range(use.operand, rows);
}

Range split_range(Range range, int64_t multiple, int64_t part, int64_t parts) {
  const int64_t unit_count = ceil_div(range.size(), multiple);
  return {range.begin + unit_count * part / parts * multiple,
          std::min(range.begin + unit_count * (part + 1) / parts * multiple, range.end)};
}

Range get_thread_rows(const TaskList& list, const BufferUses& uses, int64_t index, std::span<const Range> later,
                      int64_t thread, int64_t thread_count) {
  const Task& task = list.tasks[index];
  const int64_t next = index + 1;
  bool is_read = false;
  Range required = {task.rows, 0};
  for (const BufferUse& use : uses.get_uses(task.outputs[0].buffer, {next, next + std::ssize(later)})) {
    if (use.is_write) continue;
    is_read = true;
    const Range rows = later[use.task - next];
    if (rows.size() <= 0) continue;
    const Range read = get_accessed_rows(list.tasks[use.task], use, rows);
    required = {std::min(required.begin, read.begin), std::max(required.end, read.end)};
  }
  return is_read ? required : split_range({0, task.rows}, task.row_multiple, thread, thread_count);
}

Band plan_band(const TaskList& list, const BufferUses& uses, Range tasks, std::span<const int64_t> heights,
               int64_t thread_count) {
  if (tasks.size() == 1) return {tasks, {}, {}};
  return BandPlanner(list, uses, tasks, heights).plan(thread_count);
}

}  // namespace intarsia::cpu
