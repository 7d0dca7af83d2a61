#pragma once

#include "backends/cpu/task.h"

namespace intarsia::cpu {

/// Merges a task's output buffer with that of an input that is dead afterward, if the kernel supports in-place
/// operation. Considers only the tasks set in `allowed`.
void merge_in_place(TaskList& list, const std::vector<bool>& allowed);

}  // namespace intarsia::cpu
