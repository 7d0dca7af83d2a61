#pragma once

#include "backends/cpu/task.h"

namespace intarsia::cpu {

/// Orders the tasks, assigns their buffers, bands and threads, and adds them to `program` as steps.
void schedule_tasks(TaskList list, ProgramBuilder& program);

}  // namespace intarsia::cpu
