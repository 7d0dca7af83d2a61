#pragma once

#include <array>

#include "memory_planner/packing_problem.h"
#include "memory_planner/step_counter.h"

namespace intarsia::plan {

/// Item indices, in placement order.
using Order = std::vector<uint32_t>;

/// Compared lexicographically.
using Priority = std::array<double, 3>;

/// Indices sorted by descending priority. The sort is stable.
Order order_by_priority(std::span<const Priority> priorities);
/// Indices sorted by descending size, then by descending lifetime.
Order order_by_size(const Problem& problem);

/// Places each item, in `order`, at the lowest offset where it fits.
Offsets place_first_fit(const Problem& problem, const Order& order, StepCounter& step_counter);

}  // namespace intarsia::plan
