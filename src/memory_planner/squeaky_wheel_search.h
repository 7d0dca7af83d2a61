#pragma once

#include "memory_planner/greedy.h"
#include "memory_planner/random_generator.h"

namespace intarsia::plan {

/// Squeaky wheel optimization: repeated first-fit packing in varying orders. It cycles through several ordering
/// heuristics, and after each pass moves the items that exceeded the target toward the front of that heuristic's order.
class SqueakyWheelSearch {
 public:
  static constexpr size_t heuristic_count = 6;

  SqueakyWheelSearch(const Problem& problem, StepCounter& step_counter, RandomGenerator& random_generator)
      : problem_(problem), step_counter_(step_counter), random_generator_(random_generator) {}

  /// The first pass equals the greedy strategy.
  Offsets run_next_pass(int64_t target);

 private:
  Order make_initial_order(size_t heuristic);
  void promote(Order& order, const Offsets& offsets, int64_t target);

  const Problem& problem_;
  StepCounter& step_counter_;
  RandomGenerator& random_generator_;
  std::vector<std::pair<Order, Offsets>> last_passes_;  // By heuristic.
  std::vector<int64_t> peak_loads_;                     // By item: the maximum load during its lifetime.
  size_t passes_ = 0;
};

}  // namespace intarsia::plan
