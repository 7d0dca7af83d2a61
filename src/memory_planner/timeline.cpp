#include "memory_planner/timeline.h"

#include <algorithm>
#include <numeric>

namespace intarsia::plan {

std::vector<LifetimeEvent> get_lifetime_events(std::span<const MemBlock> blocks) {
  std::vector<LifetimeEvent> events;
  events.reserve(2 * blocks.size());
  int64_t earliest = INT64_MAX;
  int64_t latest = INT64_MIN;
  for (const bool is_start : {false, true}) {
    for (uint32_t index = 0; index < blocks.size(); ++index) {
      if (blocks[index].size == 0) continue;
      events.push_back({index, is_start});
      earliest = std::min(earliest, blocks[index].start);
      latest = std::max(latest, blocks[index].end);
    }
  }
  const auto get_relative_step = [&](LifetimeEvent event) {
    const MemBlock& block = blocks[event.block];
    return static_cast<uint64_t>(event.is_start ? block.start : block.end) - static_cast<uint64_t>(earliest);
  };

  // Radix sort: programs have few steps, so planning for a new shape usually takes one pass.
  constexpr int digit_bits = 9;
  constexpr uint64_t digit_mask = (1 << digit_bits) - 1;
  const uint64_t last_step = static_cast<uint64_t>(latest) - static_cast<uint64_t>(earliest);
  std::vector<LifetimeEvent> sorted(events.size());
  for (int shift = 0; shift < 64 && (last_step >> shift) != 0; shift += digit_bits) {
    uint32_t starts[digit_mask + 2] = {};
    for (const LifetimeEvent event : events) ++starts[((get_relative_step(event) >> shift) & digit_mask) + 1];
    std::partial_sum(std::begin(starts), std::end(starts), starts);
    for (const LifetimeEvent event : events) sorted[starts[(get_relative_step(event) >> shift) & digit_mask]++] = event;
    events.swap(sorted);
  }
  return events;
}

}  // namespace intarsia::plan
