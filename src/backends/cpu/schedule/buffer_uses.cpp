#include "backends/cpu/schedule/buffer_uses.h"

#include <algorithm>
#include <numeric>

namespace intarsia::cpu {
namespace {

bool has_disjoint_rows(const Layout& layout) {
  if (layout.rank() == 0 || layout.shape[0] < 2) return false;
  int64_t min_offset = layout.offset;
  int64_t max_offset = layout.offset;
  for (int64_t axis = 1; axis < layout.rank(); ++axis) {
    (layout.strides[axis] < 0 ? min_offset : max_offset) += (layout.shape[axis] - 1) * layout.strides[axis];
  }
  return min_offset >= 0 && max_offset >= min_offset && max_offset < layout.strides[0];
}

}  // namespace

BufferUses::BufferUses(const TaskList& list) : starts_(list.buffers.size() + 2) {
  for (const Task& task : list.tasks) for_each_view(task, [&](const BufferView& view) { ++starts_[view.buffer + 2]; });
  std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
  uses_.resize(starts_.back());
  for (int32_t index = 0; index < std::ssize(list.tasks); ++index) {
    const Task& task = list.tasks[index];
    const auto input_count = static_cast<int32_t>(task.inputs.size());
    int32_t view_index = 0;
    for_each_view(task, [&](const BufferView& view) {
      BufferUse& use = uses_[starts_[view.buffer + 1]++];
      use = {index, view_index < input_count ? view_index : view_index - input_count, view_index >= input_count, 0, 0};
      ++view_index;
      if (!task.is_row_wise || (!use.is_write && has_bit(task.whole_inputs, use.operand)) ||
          !has_disjoint_rows(view.layout))
        return;
      use.rows = view.layout.shape[0];
      use.row_bytes = view.layout.strides[0] * static_cast<int64_t>(size_of(view.dtype));
    });
  }
}

std::span<const BufferUse> BufferUses::get_uses(BufferId buffer, Range tasks) const {
  const std::span all_uses = get_uses(buffer);
  return {std::ranges::lower_bound(all_uses, tasks.begin, {}, &BufferUse::task),
          std::ranges::lower_bound(all_uses, tasks.end, {}, &BufferUse::task)};
}

}  // namespace intarsia::cpu
