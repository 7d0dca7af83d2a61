#include "memory_planner/packing_problem.h"

#include <algorithm>
#include <numeric>

#include "base/checked_math.h"
#include "memory_planner/timeline.h"

namespace intarsia::plan {
namespace {

// The largest unit that divides every size, and that each alignment divides or is a multiple of.
int64_t compute_common_unit(std::span<const Item> items, int64_t min_alignment) {
  int64_t unit = 0;
  for (const Item& item : items) {
    if (unit == min_alignment) break;
    unit = std::gcd(unit, item.alignment > min_alignment ? std::gcd(item.size, item.alignment) : item.size);
  }
  return std::max(unit, min_alignment);
}

}  // namespace

size_t find_min_alignment(std::span<const MemBlock> blocks) {
  size_t min_alignment = SIZE_MAX;
  for (const MemBlock& block : blocks) {
    if (block.size > 0) min_alignment = std::min(min_alignment, block.alignment);
  }
  return min_alignment == SIZE_MAX ? 1 : min_alignment;
}

Problem::Problem(std::span<const MemBlock> blocks) {
  const auto min_alignment = static_cast<int64_t>(find_min_alignment(blocks));
  std::vector<uint32_t> block_to_item(blocks.size());
  items.reserve(blocks.size());
  int64_t live_bytes = 0;
  bool is_growing = false;
  for (const auto [index, is_start] : get_lifetime_events(blocks)) {
    const MemBlock& block = blocks[index];
    if (is_start) {
      block_to_item[index] = items.size();
      items.push_back({sections, 0, round_up(block.size, min_alignment), static_cast<int64_t>(block.alignment), index});
      live_bytes += items.back().size;
      bound = std::max(bound, live_bytes);
    } else {
      sections += is_growing;
      items[block_to_item[index]].end = sections;
      live_bytes -= items[block_to_item[index]].size;
    }
    is_growing = is_start;
  }

  unit = compute_common_unit(items, min_alignment);
  bound /= unit;
  for (Item& item : items) {
    item.size /= unit;
    item.alignment = item.alignment > unit ? item.alignment / unit : 1;
  }
}

std::vector<int64_t> Problem::compute_loads() const {
  std::vector<int64_t> result(sections + 1);
  for (const Item& item : items) {
    result[item.first] += item.size;
    result[item.end] -= item.size;
  }
  result.pop_back();
  std::partial_sum(result.begin(), result.end(), result.begin());
  return result;
}

std::vector<uint32_t> Problem::compute_first_items() const {
  std::vector<uint32_t> result(sections + 1, items.size());
  for (uint32_t index = items.size(); index-- > 0;) result[items[index].first] = index;
  return result;
}

int64_t Problem::compute_height(const Offsets& offsets) const {
  int64_t top = 0;
  for (size_t index = 0; index < items.size(); ++index) top = std::max(top, offsets[index] + items[index].size);
  return top;
}

Packing Problem::make_packing(std::span<const MemBlock> blocks, const Offsets& offsets) const {
  Packing result{.proven_bound = static_cast<size_t>(bound * unit)};
  MemBin& bin = result.bins.emplace_back();
  bin.size = compute_height(offsets) * unit;
  bin.blocks.assign(blocks.begin(), blocks.end());
  for (MemBlock& block : bin.blocks) block.offset = 0;
  for (size_t index = 0; index < items.size(); ++index) bin.blocks[items[index].block].offset = offsets[index] * unit;
  return result;
}

}  // namespace intarsia::plan
