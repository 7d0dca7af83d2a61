#pragma once

#include "backends/cpu/task.h"
#include "kernels/dispatch.h"

namespace intarsia::cpu {

/// Returns a task that copies between two views of the same shape. All data-movement ops lower to this.
Task make_copy_task(const BufferView& from, const BufferView& to, const kernels::Kernels& kernels);

}  // namespace intarsia::cpu
