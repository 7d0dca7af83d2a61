#include "memory_planner/greedy.h"

#include <bit>
#include <numeric>

#include "memory_planner/interval_set.h"

namespace intarsia::plan {
namespace {

// The occupied offsets over time, as a segment tree over the sections. Adjacent blocks merge into one interval, so
// finding a free offset costs far less than visiting every live block.
class Occupancy {
 public:
  explicit Occupancy(int32_t sections) : leaves_(std::bit_ceil<uint32_t>(sections)), memory_(128 * leaves_) {
    nodes_.reserve(2 * leaves_);
    for (uint32_t node = 0; node < 2 * leaves_; ++node)
      nodes_.push_back({IntervalSet(&memory_), IntervalSet(&memory_)});
  }

  int64_t find_lowest_offset(const Item& item, uint64_t& visit_count) {
    cursors_.clear();
    const auto add_cursor = [&](const IntervalSet& used) {
      if (!used.empty()) cursors_.push_back({used.begin(), used.end()});
    };
    for_each_covering_node(item, [&](uint32_t node) { add_cursor(nodes_[node].subtree); });
    for (uint32_t left = (leaves_ + item.first) / 2, right = (leaves_ + item.end - 1) / 2; left > 0;
         left /= 2, right /= 2) {
      add_cursor(nodes_[left].covering);
      if (right != left) add_cursor(nodes_[right].covering);
    }

    int64_t offset = 0;
    visit_count += std::bit_width(leaves_);
    for (size_t cursor_index = 0, stable_count = 0; stable_count < cursors_.size();
         cursor_index = cursor_index + 1 == cursors_.size() ? 0 : cursor_index + 1) {
      auto& [next, end] = cursors_[cursor_index];
      const int64_t previous_offset = offset;
      for (++visit_count; next != end && next->begin < offset + item.size; ++next, ++visit_count) {
        offset = std::max(offset, item.align_offset(next->end));
      }
      stable_count = offset == previous_offset ? stable_count + 1 : 1;
    }
    return offset;
  }

  void add(const Item& item, int64_t offset) {
    const IntervalSet::Interval used{offset, offset + item.size};
    for_each_covering_node(item, [&](uint32_t node) {
      if (node < leaves_) nodes_[node].covering.add(used);
      while (node > 0 && nodes_[node].subtree.add(used)) node /= 2;
    });
  }

 private:
  struct Node {
    IntervalSet covering;  // Occupied by items whose lifetime decomposition includes this node.
    IntervalSet subtree;   // Occupied at this node or at any descendant.
  };
  struct Cursor {
    const IntervalSet::Interval* next;
    const IntervalSet::Interval* end;
  };

  template <typename Visit>
  void for_each_covering_node(const Item& item, const Visit& visit) const {
    for (uint32_t left = leaves_ + item.first, right = leaves_ + item.end; left < right; left /= 2, right /= 2) {
      if (left % 2 == 1) visit(left++);
      if (right % 2 == 1) visit(--right);
    }
  }

  uint32_t leaves_;
  std::pmr::monotonic_buffer_resource memory_;
  std::vector<Node> nodes_;
  std::vector<Cursor> cursors_;
};

}  // namespace

Order order_by_priority(std::span<const Priority> priorities) {
  Order order(priorities.size());
  std::ranges::iota(order, 0);
  std::stable_sort(order.begin(), order.end(), [&](uint32_t a, uint32_t b) {
    const Priority& x = priorities[a];
    const Priority& y = priorities[b];
    return x[0] != y[0] ? x[0] > y[0] : x[1] != y[1] ? x[1] > y[1] : x[2] > y[2];
  });
  return order;
}

Order order_by_size(const Problem& problem) {
  std::vector<Priority> priorities;
  priorities.reserve(problem.items.size());
  for (const Item& item : problem.items) {
    priorities.push_back({static_cast<double>(item.size), static_cast<double>(item.span())});
  }
  return order_by_priority(priorities);
}

Offsets place_first_fit(const Problem& problem, const Order& order, StepCounter& step_counter) {
  uint64_t visit_count = 0;
  Offsets offsets(problem.items.size());
  Occupancy occupancy(problem.sections);
  for (const uint32_t index : order) {
    offsets[index] = occupancy.find_lowest_offset(problem.items[index], visit_count);
    occupancy.add(problem.items[index], offsets[index]);
  }
  step_counter.add_steps(3 * visit_count);  // Pointer chasing costs more than the array scans of other steps.
  return offsets;
}

}  // namespace intarsia::plan
