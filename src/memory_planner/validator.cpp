#include "memory_planner/validator.h"

#include <map>
#include <memory_resource>

#include "base/checked_math.h"
#include "base/error.h"
#include "memory_planner/packing_problem.h"
#include "memory_planner/timeline.h"

namespace intarsia::plan {
namespace {

constexpr ErrorCode invalid_plan_code = ErrorCode::backend;

// A block's entry in the strategy's bins.
struct BlockLocation {
  const MemBlock* placed = nullptr;
  size_t bin = 0;
};

void check_placement(const MemBlock& original, const MemBlock& placed, const MemBin& bin, size_t bin_index,
                     BinAxes axes) {
  MemBlock expected = original;
  expected.offset = placed.offset;
  if (placed != expected) {
    fail(invalid_plan_code, "{} at alignment {} became {} at alignment {}", describe_block(original),
         original.alignment, describe_block(placed), placed.alignment);
  }
  if (axes == BinAxes::single && placed.offset != 0) {
    fail(invalid_plan_code, "{} is at offset {} of bin {}, which is single-axis", describe_block(original),
         placed.offset, bin_index);
  }
  if ((placed.offset & (placed.alignment - 1)) != 0) {
    fail(invalid_plan_code, "{} is at offset {}, which is not a multiple of {}", describe_block(original),
         placed.offset, placed.alignment);
  }
  if (placed.offset > bin.size || placed.size > bin.size - placed.offset) {
    fail(invalid_plan_code, "{} at offset {} is not inside bin {}, which has {} bytes", describe_block(original),
         placed.offset, bin_index, bin.size);
  }
}

// Sweeps over time with the live blocks sorted by offset. They are disjoint, so a new block can overlap only its two
// neighbors. Returns the peak live bytes.
size_t check_overlaps(std::span<const MemBlock> blocks, std::span<const size_t> offsets,
                      std::span<const BlockLocation> locations) {
  std::pmr::monotonic_buffer_resource memory(64 * (blocks.size() + 1));
  std::pmr::map<size_t, uint32_t> live_blocks(&memory);
  std::vector<decltype(live_blocks)::iterator> entries(blocks.size());
  size_t bytes = 0;
  size_t peak = 0;
  for (const LifetimeEvent event : get_lifetime_events(blocks)) {
    const uint32_t index = event.block;
    if (!event.is_start) {
      live_blocks.erase(entries[index]);
      bytes -= blocks[index].size;
      continue;
    }
    const auto check_order = [&](uint32_t lower, uint32_t upper) {
      if (offsets[lower] + blocks[lower].size <= offsets[upper]) return;
      fail(invalid_plan_code, "{} at offset {} overlaps {} at offset {} in bin {}", describe_block(blocks[lower]),
           locations[lower].placed->offset, describe_block(blocks[upper]), locations[upper].placed->offset,
           locations[lower].bin);
    };
    const auto successor = live_blocks.upper_bound(offsets[index]);
    if (successor != live_blocks.begin()) check_order(std::prev(successor)->second, index);
    if (successor != live_blocks.end()) check_order(index, successor->second);
    entries[index] = live_blocks.emplace_hint(successor, offsets[index], index);
    bytes += blocks[index].size;
    peak = std::max(peak, bytes);
  }
  return peak;
}

}  // namespace

MemoryPlan validate_and_lay_out(std::span<const MemBlock> blocks, const BlockIndex& index, std::span<const MemBin> bins,
                                BinAxes axes) {
  MemoryPlan plan{.offsets = std::vector<size_t>(blocks.size())};
  std::vector<BlockLocation> locations(blocks.size());
  for (size_t bin_index = 0; bin_index < bins.size(); ++bin_index) {
    const MemBin& bin = bins[bin_index];
    size_t alignment = 1;
    for (const MemBlock& placed : bin.blocks) {
      const std::optional<uint32_t> block_index = index.find(placed.id);
      if (!block_index)
        fail(invalid_plan_code, "bin {} contains {}, which is not an input block", bin_index, describe_block(placed));
      BlockLocation& location = locations[*block_index];
      if (location.placed)
        fail(invalid_plan_code, "{} is in bin {}, and again in bin {}", describe_block(placed), location.bin,
             bin_index);
      check_placement(blocks[*block_index], placed, bin, bin_index, axes);
      location = {&placed, bin_index};
      if (placed.size > 0) alignment = std::max(alignment, placed.alignment);
    }
    const size_t base = round_up(plan.size, alignment);
    if (base > max_plan_bytes || bin.size > max_plan_bytes - base) {
      fail(invalid_plan_code, "with bin {} of {} bytes, the total size of the bins exceeds 2^62 bytes", bin_index,
           bin.size);
    }
    plan.size = base + bin.size;
    for (const MemBlock& placed : bin.blocks) {
      if (placed.size > 0) plan.offsets[*index.find(placed.id)] = base + placed.offset;
    }
  }
  for (size_t block_index = 0; block_index < blocks.size(); ++block_index) {
    if (!locations[block_index].placed) fail(invalid_plan_code, "{} is in no bin", describe_block(blocks[block_index]));
  }
  plan.size = round_up(plan.size, find_min_alignment(blocks));
  plan.lower_bound = check_overlaps(blocks, plan.offsets, locations);
  return plan;
}

}  // namespace intarsia::plan
