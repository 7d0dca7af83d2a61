#pragma once

#include "backends/cpu/schedule/band.h"

namespace intarsia::cpu {

/// Partitions the tasks into bands, many of which have a single task. Minimizes peak memory first, then estimated time.
/// At `memory_saving_level` 0, calls have enough rows to cost no speed. If `thread_count` > 1, no task may be in place
/// yet, because one thread would overwrite the halo rows of the next.
std::vector<Band> select_bands(const TaskList& list, const BufferUses& uses, int thread_count, int memory_saving_level);

}  // namespace intarsia::cpu
