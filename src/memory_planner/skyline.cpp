#include "memory_planner/skyline.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace intarsia::plan {
namespace {

// Two such items can be swapped when one is directly above the other.
bool are_stackable(const Item& a, const Item& b) {
  return a.first == b.first && a.end == b.end && a.alignment == 1 && b.alignment == 1;
}

bool are_identical(const Item& a, const Item& b) {
  return a.first == b.first && a.end == b.end && a.size == b.size && a.alignment == b.alignment;
}

}  // namespace

Skyline::Skyline(const Problem& problem, StepCounter& step_counter)
    : items_(problem.items),
      step_counter_(step_counter),
      first_items_(problem.compute_first_items()),
      member_starts_(problem.sections + 1),
      floors_(items_.size()),
      supported_(items_.size(), 1),
      excluded_offsets_(items_.size(), -1),
      offsets_(items_.size()),
      heights_(problem.sections),
      loads_(problem.compute_loads()),
      links_(problem.sections + 1),
      lowest_(first_items_) {
  for (const Item& item : items_) {
    for (int32_t section = item.first; section < item.end; ++section) {
      ++member_starts_[section];
      links_[section] += section > item.first;
    }
  }
  std::partial_sum(member_starts_.begin(), member_starts_.end(), member_starts_.begin());
  members_.resize(member_starts_.back());
  for (uint32_t index = items_.size(); index-- > 0;) {
    for (int32_t section = items_[index].first; section < items_[index].end; ++section) {
      members_[--member_starts_[section]] = index;
    }
  }
  step_counter_.add_steps(2 * members_.size());
}

void Skyline::reset(int64_t capacity) {
  undo(0);
  capacity_ = capacity;
}

void Skyline::set(int64_t& variable, int64_t value) {
  if (variable == value) return;
  trail_.emplace_back(&variable, variable);
  variable = value;
  step_counter_.add_steps(3);
}

void Skyline::undo(size_t checkpoint) {
  for (; trail_.size() > checkpoint; trail_.pop_back()) *trail_.back().first = trail_.back().second;
  stale_begin_ = INT32_MAX;
  stale_end_ = 0;
}

template <typename Visit>
void Skyline::for_each_neighbor(uint32_t item, const Visit& visit) {
  const std::span<const uint32_t> live_at_start = get_section_items(items_[item].first);
  const uint32_t later_begin = first_items_[items_[item].first + 1];
  const uint32_t later_end = first_items_[items_[item].end];
  for (const uint32_t other : live_at_start) {
    if (other != item && floors_[other] != closed) visit(other);
  }
  for (uint32_t other = later_begin; other < later_end; ++other) {
    if (floors_[other] != closed) visit(other);
  }
  step_counter_.add_steps(live_at_start.size() + later_end - later_begin);
}

void Skyline::raise_floor(uint32_t item, int64_t floor) {
  set(floors_[item], floor);
  stale_begin_ = std::min(stale_begin_, items_[item].first);
  stale_end_ = std::max(stale_end_, items_[item].end);
}

void Skyline::place(uint32_t item) {
  const Item& placed = items_[item];
  const int64_t offset = floors_[item];
  offsets_[item] = offset;
  raise_floor(item, closed);
  for (int32_t section = placed.first; section < placed.end; ++section) {
    set(loads_[section], loads_[section] - placed.size);
    if (section > placed.first) set(links_[section], links_[section] - 1);
  }
  for_each_neighbor(item, [&](uint32_t other) {
    const int64_t floor = items_[other].align_offset(offset + placed.size);
    if (floors_[other] > floor) return;
    if (floors_[other] < floor) raise_floor(other, floor);
    // Symmetry breaking: an item that failed below this one would also fail above it.
    if (excluded_offsets_[other] == offset && are_stackable(placed, items_[other]))
      set(excluded_offsets_[other], floor);
    set(supported_[other], excluded_offsets_[other] != floor);
  });
}

void Skyline::exclude_offset(uint32_t item) {
  const int32_t section = items_[item].first;
  for (uint32_t other = first_items_[section]; other < first_items_[section + 1]; ++other) {
    if (floors_[other] != floors_[item] || !are_identical(items_[item], items_[other])) continue;
    set(excluded_offsets_[other], floors_[item]);
    set(supported_[other], 0);
  }
  step_counter_.add_steps(first_items_[section + 1] - first_items_[section]);
}

bool Skyline::raise_lower_bound(uint32_t item) {
  int64_t lowest_floor = closed;
  int64_t lowest_top = closed;
  for_each_neighbor(item, [&](uint32_t other) {
    lowest_floor = std::min(lowest_floor, floors_[other]);
    lowest_top = std::min(lowest_top, floors_[other] + items_[other].size);
  });
  const int64_t size = items_[item].size;
  // If no item can use the gap, this item could move back down to its excluded offset.
  const bool leaves_gap = excluded_offsets_[item] == floors_[item] && lowest_floor >= floors_[item] + size;
  const int64_t floor = items_[item].align_offset(lowest_top);
  if (leaves_gap || floor > capacity_ - size) return false;
  raise_floor(item, floor);
  set(supported_[item], 0);
  return true;
}

std::optional<int32_t> Skyline::propagate() {
  const int32_t begin = std::exchange(stale_begin_, INT32_MAX);
  const int32_t end = std::exchange(stale_end_, 0);
  for (int32_t section = begin; section < end; ++section) {
    step_counter_.add_steps(1);
    const int64_t previous_height = heights_[section];
    uint32_t lowest = lowest_[section];
    if (floors_[lowest] == previous_height || previous_height == closed) continue;
    int64_t height = floors_[lowest];
    for (const uint32_t item : get_section_items(section)) {
      lowest = floors_[item] < height ? item : lowest;
      height = std::min(height, floors_[item]);
    }
    step_counter_.add_steps(get_section_items(section).size());
    lowest_[section] = lowest;
    set(heights_[section], height);
    if (height != closed && slack(section) < 0) return section;
  }
  return std::nullopt;
}

}  // namespace intarsia::plan
