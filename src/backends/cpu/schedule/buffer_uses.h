#pragma once

#include "backends/cpu/task.h"

namespace intarsia::cpu {

/// One operand of one task.
struct BufferUse {
  int32_t task;
  int32_t operand;  ///< Index into the task's outputs if `is_write`, else into its inputs.
  bool is_write;
  /// How this use divides the buffer into rows, each holding one row of the view. Zero if the access is not row-wise.
  int64_t rows;
  int64_t row_bytes;

  /// Whether a row index addresses the same bytes in both uses.
  bool has_same_row_layout(const BufferUse& other) const {
    return rows > 0 && rows == other.rows && row_bytes == other.row_bytes;
  }
};

/// The uses of each buffer in task order, with reads before writes.
class BufferUses {
 public:
  explicit BufferUses(const TaskList& list);

  std::span<const BufferUse> get_uses(BufferId buffer) const {
    return std::span(uses_).subspan(starts_[buffer], starts_[buffer + 1] - starts_[buffer]);
  }
  /// Returns only the uses by `tasks`, found by binary search.
  std::span<const BufferUse> get_uses(BufferId buffer, Range tasks) const;

 private:
  std::vector<BufferUse> uses_;
  std::vector<size_t> starts_;
};

/// Calls `visit(view)` for each of a task's inputs, then each of its outputs.
template <typename TaskType, typename Visit>
void for_each_view(TaskType& task, const Visit& visit) {
  for (auto& view : task.inputs) visit(view);
  for (auto& view : task.outputs) visit(view);
}

}  // namespace intarsia::cpu
