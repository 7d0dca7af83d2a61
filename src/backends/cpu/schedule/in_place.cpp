#include "backends/cpu/schedule/in_place.h"

#include <numeric>

#include "backends/cpu/schedule/buffer_uses.h"

namespace intarsia::cpu {
namespace {

/// Whether output 0 may overwrite every view through which `task` reads `buffer`.
bool can_overwrite(const Task& task, BufferId buffer) {
  const BufferView& output = task.outputs[0];
  for (size_t i = 0; i < task.inputs.size(); ++i) {
    const BufferView& input = task.inputs[i];
    if (input.buffer != buffer) continue;
    if (!has_bit(task.in_place_inputs, i) || size_of(input.dtype) != size_of(output.dtype) ||
        input.layout != output.layout)
      return false;
  }
  return true;
}

}  // namespace

void merge_in_place(TaskList& list, const std::vector<bool>& allowed) {
  const BufferUses uses(list);
  std::vector<BufferId> merged_into(list.buffers.size());
  std::iota(merged_into.begin(), merged_into.end(), 0);
  // Iterate backward, so that a sequence of in-place tasks uses the last one's buffer, which may be the caller's.
  for (auto index = static_cast<int32_t>(list.tasks.size()); index-- > 0;) {
    const Task& task = list.tasks[index];
    if (task.in_place_inputs == 0 || !allowed[index]) continue;
    const BufferId output = task.outputs[0].buffer;
    const int64_t written_bytes =
        task.outputs[0].layout.element_count() * static_cast<int64_t>(size_of(task.outputs[0].dtype));
    if (written_bytes != list.buffers[output].bytes) continue;
    for (const BufferView& input : task.inputs) {
      const TaskList::Buffer& buffer = list.buffers[input.buffer];
      if (buffer.boundary == no_tensor && buffer.bytes == list.buffers[output].bytes &&
          uses.get_uses(input.buffer).back().task == index && can_overwrite(task, input.buffer)) {
        merged_into[input.buffer] = merged_into[output];
        break;
      }
    }
  }
  for (Task& task : list.tasks) for_each_view(task, [&](BufferView& view) { view.buffer = merged_into[view.buffer]; });
}

}  // namespace intarsia::cpu
