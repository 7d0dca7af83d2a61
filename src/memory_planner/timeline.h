#pragma once

#include "intarsia/memory_strategy.h"

namespace intarsia::plan {

struct LifetimeEvent {
  uint32_t block;  ///< Index in `blocks`.
  bool is_start;
};

/// The start and end events of the non-empty blocks, sorted by step, with ends before starts.
std::vector<LifetimeEvent> get_lifetime_events(std::span<const MemBlock> blocks);

}  // namespace intarsia::plan
