#pragma once

#include "backends/cpu/task.h"

namespace intarsia::cpu {

/// Reorders tasks if that reduces peak live bytes. Must run before `merge_in_place`.
void reorder_for_memory(TaskList& list);

}  // namespace intarsia::cpu
