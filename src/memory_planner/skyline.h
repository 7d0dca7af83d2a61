#pragma once

#include <optional>

#include "memory_planner/packing_problem.h"
#include "memory_planner/step_counter.h"

namespace intarsia::plan {

/// A partial packing built bottom-up, with its propagated bounds and a trail for backtracking.
///
/// Each unplaced item has a floor, the lower bound on its offset. The skyline is the lowest floor in each section. Any
/// packing can be compacted until each item is at offset 0 or directly above another, so an item is placed only at its
/// floor, and only if it is supported there in that sense.
class Skyline {
 public:
  /// The floor of a placed item, and the height of a section that has no unplaced items.
  static constexpr int64_t closed = int64_t{1} << 62;

  Skyline(const Problem& problem, StepCounter& step_counter);

  /// Undoes the whole trail and sets `capacity`, which must be at least the problem's `bound`.
  void reset(int64_t capacity);
  size_t checkpoint() const { return trail_.size(); }
  void undo(size_t checkpoint);

  /// Places `item` at its floor.
  void place(uint32_t item);
  /// Records that placing `item` at its floor is infeasible.
  void exclude_offset(uint32_t item);
  /// Raises the floor of an unsupported `item` in a valley to the next offset where it could be supported. Returns
  /// false if there is none.
  bool raise_lower_bound(uint32_t item);
  /// Updates the section heights after the operations above. Returns a section whose items no longer fit, if any.
  std::optional<int32_t> propagate();

  int64_t floor(uint32_t item) const { return floors_[item]; }
  bool is_supported(uint32_t item) const { return supported_[item] != 0; }
  const Offsets& offsets() const { return offsets_; }

  int64_t height(int32_t section) const { return heights_[section]; }
  /// The capacity that may still go unused in `section`.
  int64_t slack(int32_t section) const { return capacity_ - heights_[section] - loads_[section]; }
  /// Whether an unplaced item is live in both `section` and the previous section.
  bool is_linked(int32_t section) const { return links_[section] != 0; }
  /// The first item that starts in this section or later.
  uint32_t first_item(int32_t section) const { return first_items_[section]; }
  /// All items that are live in `section`, placed or not.
  std::span<const uint32_t> get_section_items(int32_t section) const {
    return {members_.data() + member_starts_[section], members_.data() + member_starts_[section + 1]};
  }

 private:
  void set(int64_t& variable, int64_t value);
  void raise_floor(uint32_t item, int64_t floor);
  template <typename Visit>
  void for_each_neighbor(uint32_t item, const Visit& visit);

  std::span<const Item> items_;
  StepCounter& step_counter_;
  int64_t capacity_ = 0;

  std::vector<uint32_t> first_items_;
  std::vector<uint32_t> members_;
  std::vector<uint32_t> member_starts_;

  std::vector<int64_t> floors_;
  std::vector<int64_t> supported_;
  std::vector<int64_t> excluded_offsets_;  // The last offset that was proven infeasible for the item.
  Offsets offsets_;

  std::vector<int64_t> heights_;
  std::vector<int64_t> loads_;  // Total size of the unplaced items.
  std::vector<int64_t> links_;
  std::vector<uint32_t> lowest_;  // The item that last set the section's height: a hint, so not on the trail.
  int32_t stale_begin_ = INT32_MAX;
  int32_t stale_end_ = 0;

  std::vector<std::pair<int64_t*, int64_t>> trail_;
};

}  // namespace intarsia::plan
