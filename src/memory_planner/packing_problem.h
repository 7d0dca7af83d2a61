#pragma once

#include "intarsia/memory_strategy.h"

namespace intarsia::plan {

/// A block in a Problem's units.
struct Item {
  int32_t first = 0;  ///< Live in the sections [first, end).
  int32_t end = 0;
  int64_t size = 0;
  int64_t alignment = 1;
  uint32_t block = 0;  ///< Index in the input blocks.

  int32_t span() const { return end - first; }
  int64_t align_offset(int64_t offset) const { return (offset + alignment - 1) & -alignment; }
};

/// An offset for each item.
using Offsets = std::vector<int64_t>;

/// A normalized packing problem over the non-empty blocks. Time is measured in sections, one for each maximal set of
/// simultaneously live blocks. Space is measured in units that divide every offset.
struct Problem {
  explicit Problem(std::span<const MemBlock> blocks);

  /// The total size of the live items in each section.
  std::vector<int64_t> compute_loads() const;
  /// For each section, and for one past the last, the first item that starts there or later.
  std::vector<uint32_t> compute_first_items() const;

  /// The maximum of offset + size over all items.
  int64_t compute_height(const Offsets& offsets) const;
  /// Converts `offsets` to a single-bin packing of the `blocks` that the problem was built from.
  Packing make_packing(std::span<const MemBlock> blocks, const Offsets& offsets) const;

  std::vector<Item> items;  ///< Sorted by `first`.
  int32_t sections = 0;
  int64_t unit = 1;   ///< In bytes.
  int64_t bound = 0;  ///< Lower bound: the maximum load of any section.
};

/// The smallest alignment among the non-empty blocks. A plan's size is a multiple of it.
size_t find_min_alignment(std::span<const MemBlock> blocks);

}  // namespace intarsia::plan
