#pragma once

#include <algorithm>
#include <cstdint>
#include <memory_resource>
#include <vector>

namespace intarsia::plan {

/// A union of half-open intervals, kept sorted and merged.
class IntervalSet {
 public:
  struct Interval {
    int64_t begin;
    int64_t end;
  };

  explicit IntervalSet(std::pmr::memory_resource* memory = std::pmr::new_delete_resource()) : intervals_(memory) {}

  bool empty() const { return intervals_.empty(); }
  const Interval* begin() const { return intervals_.data(); }
  const Interval* end() const { return intervals_.data() + intervals_.size(); }

  /// The first interval that ends after `point`, or `end()`.
  const Interval* find_first_after(int64_t point) const {
    return std::partition_point(begin(), end(), [&](const Interval& interval) { return interval.end <= point; });
  }

  bool overlaps(Interval other) const {
    const Interval* next = find_first_after(other.begin);
    return next != end() && next->begin < other.end;
  }

  /// Returns false if the set already contained all of `added`.
  bool add(Interval added) {
    const auto first = intervals_.begin() + (find_first_after(added.begin - 1) - begin());
    if (first == intervals_.end() || first->begin > added.end) {
      intervals_.insert(first, added);
      return true;
    }
    if (first->begin <= added.begin && added.end <= first->end) return false;
    auto last = first;
    while (last + 1 != intervals_.end() && last[1].begin <= added.end) ++last;
    *first = {std::min(first->begin, added.begin), std::max(last->end, added.end)};
    intervals_.erase(first + 1, last + 1);
    return true;
  }

 private:
  std::pmr::vector<Interval> intervals_;
};

}  // namespace intarsia::plan
