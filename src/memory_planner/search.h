#pragma once

#include "intarsia/memory_strategy.h"

namespace intarsia::plan {

/// The "search" strategy: improves the greedy plan until it meets the lower bound or the capacity, or `max_steps` is
/// reached.
Packing pack_by_search(std::span<const MemBlock> blocks, const PlanOptions& options);

}  // namespace intarsia::plan
