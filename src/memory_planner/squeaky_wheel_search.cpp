#include "memory_planner/squeaky_wheel_search.h"

#include <algorithm>
#include <bit>

namespace intarsia::plan {
namespace {

// Sweeps the sections backward with a monotonic stack of load maxima.
std::vector<int64_t> compute_peak_loads(const Problem& problem) {
  const std::vector<int64_t> loads = problem.compute_loads();
  const std::vector<uint32_t> first_items = problem.compute_first_items();
  std::vector<int64_t> peaks(problem.items.size());
  std::vector<int32_t> suffix_maxima;  // Sections from the current one on whose load exceeds all before; last first.
  for (int32_t section = problem.sections; section-- > 0;) {
    while (!suffix_maxima.empty() && loads[suffix_maxima.back()] <= loads[section]) suffix_maxima.pop_back();
    suffix_maxima.push_back(section);
    for (uint32_t index = first_items[section]; index < first_items[section + 1]; ++index) {
      const auto is_after_lifetime = [&](int32_t candidate) { return candidate >= problem.items[index].end; };
      peaks[index] = loads[*std::partition_point(suffix_maxima.begin(), suffix_maxima.end(), is_after_lifetime)];
    }
  }
  return peaks;
}

}  // namespace

Offsets SqueakyWheelSearch::run_next_pass(int64_t target) {
  const size_t heuristic = passes_++ % heuristic_count;
  if (heuristic == last_passes_.size()) {
    last_passes_.emplace_back(make_initial_order(heuristic), Offsets());
  } else {
    promote(last_passes_[heuristic].first, last_passes_[heuristic].second, target);
  }
  auto& [order, offsets] = last_passes_[heuristic];
  step_counter_.add_steps(3 * order.size() * std::bit_width(order.size()));
  offsets = place_first_fit(problem_, order, step_counter_);
  return offsets;
}

Order SqueakyWheelSearch::make_initial_order(size_t heuristic) {
  if (heuristic == 0) return order_by_size(problem_);
  if (peak_loads_.empty()) peak_loads_ = compute_peak_loads(problem_);
  std::vector<Priority> priorities(problem_.items.size());
  for (size_t index = 0; index < priorities.size(); ++index) {
    const auto size = static_cast<double>(problem_.items[index].size);
    const auto peak = static_cast<double>(peak_loads_[index]);
    const double span = problem_.items[index].span();
    const double earliness = -problem_.items[index].first;
    const Priority heuristics[heuristic_count - 1] = {
        {peak, size, span}, {size * span, size}, {peak, span, size}, {span, size}, {earliness, span, size}};
    priorities[index] = heuristics[heuristic - 1];
  }
  return order_by_priority(priorities);
}

void SqueakyWheelSearch::promote(Order& order, const Offsets& offsets, int64_t target) {
  // Early passes move items halfway to the front. Later ones use a random factor, so that the order does not cycle.
  const double factor = passes_ <= 4 * heuristic_count ? 0.5 : random_generator_.generate_uniform();
  std::vector<Priority> priorities(order.size());
  for (size_t order_index = 0; order_index < order.size(); ++order_index) {
    const uint32_t index = order[order_index];
    const bool is_too_high = offsets[index] + problem_.items[index].size > target;
    const double earliness = -static_cast<double>(order_index);
    priorities[index] = {is_too_high ? earliness * factor : earliness, earliness};
  }
  order = order_by_priority(priorities);
}

}  // namespace intarsia::plan
