#include "backends/cpu/schedule/schedule.h"

#include <algorithm>
#include <utility>

#include "backends/cpu/schedule/band_step.h"
#include "backends/cpu/schedule/in_place.h"
#include "backends/cpu/schedule/order.h"
#include "backends/cpu/schedule/select_bands.h"
#include "base/aligned_buffer.h"
#include "base/checked_math.h"

namespace intarsia::cpu {
namespace {

int64_t get_scratch_bytes(const TaskList& list, const Band& band) {
  const std::span tasks = std::span(list.tasks).subspan(band.tasks.begin, band.tasks.size());
  return std::ranges::max_element(tasks, {}, &Task::scratch_bytes)->scratch_bytes;
}

/// Returns the maximum, over all bands, of one thread's ring buffer and scratch bytes.
int64_t get_max_per_thread_bytes(const TaskList& list, std::span<const Band> bands) {
  int64_t max_bytes = 0;
  for (const Band& band : bands) {
    int64_t bytes = round_up(get_scratch_bytes(list, band), buffer_alignment);
    for (const Band::Ring& ring : band.rings) bytes += round_up(ring.rows * ring.row_bytes, buffer_alignment);
    max_bytes = std::max(max_bytes, bytes);
  }
  return max_bytes;
}

/// Converts bands to steps, allocating each program buffer on first use.
class StepBuilder {
 public:
  StepBuilder(TaskList& list, std::span<const Band> bands, ProgramBuilder& program)
      : list_(list), program_(program), buffer_locations_(list.buffers.size()) {
    // Each thread keeps one arena region for all steps, so that its cache lines never migrate between cores.
    const int64_t bytes = program.thread_count() > 1 ? get_max_per_thread_bytes(list, bands) : 0;
    if (bytes > 0)
      per_thread_region_ = {.buffer = program.create_buffer(checked_mul(bytes, program.thread_count())),
                            .thread_bytes = bytes};
  }

  void add_band(const Band& band) {
    const std::span tasks = std::span(list_.tasks).subspan(band.tasks.begin, band.tasks.size());
    const TaskPartitioning partitioning = band.thread_calls.empty() ? partition_task(tasks[0], program_.thread_count())
                                                                    : TaskPartitioning{std::ssize(band.thread_calls)};

    auto step = std::make_unique<BandStep>();
    StepInfo info;
    int64_t used_bytes = 0;
    const auto allocate_per_thread = [&](int64_t bytes) {
      OperandLocation location =
          per_thread_region_ ? *per_thread_region_ : OperandLocation{program_.create_buffer(bytes)};
      if (per_thread_region_)
        location.offset_bytes = std::exchange(used_bytes, used_bytes + round_up(bytes, buffer_alignment));
      if (std::ranges::count(info.scratch, location.buffer) == 0) info.scratch.push_back(location.buffer);
      return location;
    };
    for (const Band::Ring& ring : band.rings) {
      buffer_locations_[ring.buffer] = allocate_per_thread(ring.rows * ring.row_bytes);
      buffer_locations_[ring.buffer]->ring = ring.rows;
    }
    const int64_t scratch_bytes = get_scratch_bytes(list_, band);
    if (scratch_bytes > 0) step->scratch = allocate_per_thread(scratch_bytes);

    if (band.thread_calls.empty()) {
      add_parts(tasks[0], partitioning, *step);
    } else {
      for (size_t thread = 0; thread < band.thread_calls.size(); ++thread) add_thread_calls(band, thread, tasks, *step);
    }
    for (Task& task : tasks) {
      step->kernels.push_back(std::move(task.kernel));
      add_step_info(task, info);
    }
    if (tasks.size() > 1) info.kernel = "band(" + info.kernel + ")";
    program_.add_step(std::move(step), std::move(info));
  }

 private:
  void add_parts(const Task& task, const TaskPartitioning& partitioning, BandStep& step) {
    BandStep::WorkItem item = bind_operands(task, step);
    for (int64_t part = 0; part < partitioning.part_count(); ++part) {
      item.rows =
          split_range({0, task.rows}, task.row_multiple, part / partitioning.column_parts, partitioning.row_parts);
      item.column_blocks =
          split_range({0, task.column_blocks}, 1, part % partitioning.column_parts, partitioning.column_parts);
      step.work_items.push_back(item);
      step.part_ends.push_back(step.work_items.size());
    }
  }

  void add_thread_calls(const Band& band, size_t thread, std::span<const Task> tasks, BandStep& step) {
    for (const Band::Ring& ring : band.rings) buffer_locations_[ring.buffer]->first_row = ring.first_rows[thread];
    std::vector<BandStep::WorkItem> task_items;
    task_items.reserve(tasks.size());
    for (const Task& task : tasks) task_items.push_back(bind_operands(task, step));
    for (const KernelCall& call : band.thread_calls[thread]) {
      step.work_items.push_back(task_items[call.task]);
      step.work_items.back().rows = call.rows;
    }
    step.part_ends.push_back(step.work_items.size());
  }

  const OperandLocation& get_location(BufferId buffer) {
    if (!buffer_locations_[buffer]) {
      const auto [bytes, boundary] = list_.buffers[buffer];
      buffer_locations_[buffer] = {boundary == no_tensor ? program_.create_buffer(bytes)
                                                         : program_.get_boundary_buffer(boundary)};
    }
    return *buffer_locations_[buffer];
  }

  /// Appends an OperandLocation to `step` for each of the task's views.
  BandStep::WorkItem bind_operands(const Task& task, BandStep& step) {
    const auto first = static_cast<uint32_t>(step.locations.size());
    for_each_view(task, [&](const BufferView& view) {
      const auto size = static_cast<int64_t>(size_of(view.dtype));
      OperandLocation& location = step.locations.emplace_back(get_location(view.buffer));
      location.offset_bytes += view.layout.offset * size;
      location.row_bytes = view.layout.rank() > 0 ? view.layout.strides[0] * size : 0;
    });
    return {task.kernel.get(),
            first,
            static_cast<uint32_t>(first + task.inputs.size()),
            {0, task.rows},
            {0, task.column_blocks}};
  }

  /// Adds `task` to `info`, moving its views except those of ring buffers.
  void add_step_info(Task& task, StepInfo& info) {
    if (!info.kernel.empty()) info.kernel += ", ";
    info.kernel += task.name;
    info.multiply_adds += task.multiply_adds;
    for (const Node* node : task.nodes) {
      if (std::ranges::count(info.nodes, node) == 0) info.nodes.push_back(node);
    }
    for (const auto& [views, info_views] :
         {std::pair(&task.inputs, &info.inputs), std::pair(&task.outputs, &info.outputs)}) {
      for (BufferView& view : *views) {
        const OperandLocation& location = get_location(view.buffer);
        if (location.ring == 0) info_views->push_back({location.buffer, view.dtype, std::move(view.layout)});
      }
    }
  }

  TaskList& list_;
  ProgramBuilder& program_;
  std::vector<std::optional<OperandLocation>> buffer_locations_;
  std::optional<OperandLocation> per_thread_region_;
};

std::vector<Band> make_single_task_bands(const TaskList& list) {
  std::vector<Band> bands(list.tasks.size());
  for (int64_t task = 0; task < std::ssize(bands); ++task) bands[task].tasks = {task, task + 1};
  return bands;
}

}  // namespace

void schedule_tasks(TaskList list, ProgramBuilder& program) {
  std::erase_if(list.tasks, [](const Task& task) { return task.rows == 0 || task.column_blocks == 0; });
  reorder_for_memory(list);
  const int thread_count = program.thread_count();
  std::vector<bool> in_place(list.tasks.size(), thread_count == 1);
  if (thread_count == 1) merge_in_place(list, in_place);
  const std::vector<Band> bands =
      program.allows_bands() ? select_bands(list, BufferUses(list), thread_count, program.memory_saving_level())
                             : make_single_task_bands(list);
  if (thread_count > 1) {
    for (const Band& band : bands) in_place[band.tasks.begin] = band.thread_calls.empty();
    merge_in_place(list, in_place);
  }
  StepBuilder builder(list, bands, program);
  for (const Band& band : bands) builder.add_band(band);
}

}  // namespace intarsia::cpu
