#pragma once

#include "memory_planner/block_index.h"

namespace intarsia::plan {

/// Implements `validate_bins`, and concatenates the bins. Fills the plan's `offsets`, `size` and `lower_bound`.
MemoryPlan validate_and_lay_out(std::span<const MemBlock> blocks, const BlockIndex& index, std::span<const MemBin> bins,
                                BinAxes axes);

}  // namespace intarsia::plan
