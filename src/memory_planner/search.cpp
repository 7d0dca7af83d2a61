#include "memory_planner/search.h"

#include <algorithm>

#include "memory_planner/exact_search.h"
#include "memory_planner/squeaky_wheel_search.h"

namespace intarsia::plan {
namespace {

class Search {
 public:
  Search(std::span<const MemBlock> blocks, const PlanOptions& options)
      : problem_(blocks), proven_bound_(problem_.bound) {
    if (options.capacity) capacity_ = std::min<size_t>(*options.capacity / problem_.unit, Skyline::closed - 1);
    update_best(squeaky_wheel_.run_next_pass(target()));
    pass_steps_ = step_counter_.step_count();
    step_limit_ = pass_steps_ + std::min<uint64_t>(options.max_steps.value_or(40'000 + 100 * blocks.size()), INT64_MAX);
  }

  void improve() {
    if (is_done()) return;
    const std::optional<uint64_t> exact_steps = ExactSearch::estimate_min_steps(problem_);
    if (exact_steps && *exact_steps < remaining_steps() / 2) {
      // Greedy reordering gets about as many steps as one descent of the exact search needs.
      run_squeaky_wheel(step_counter_.step_count() + std::min(*exact_steps, remaining_steps() / 4));
      run_exact_search();
    }
    run_squeaky_wheel(step_limit_);
  }

  Packing make_result(std::span<const MemBlock> blocks) const {
    Packing packing = problem_.make_packing(blocks, best_offsets_);
    packing.proven_bound = proven_bound_ * problem_.unit;
    packing.steps = step_counter_.step_count() - pass_steps_;
    return packing;
  }

 private:
  int64_t target() const { return std::max(proven_bound_, capacity_); }
  bool is_done() const { return best_height_ <= target(); }
  uint64_t remaining_steps() const { return step_limit_ - std::min(step_limit_, step_counter_.step_count()); }

  bool update_best(const Offsets& offsets) {
    const int64_t height = problem_.compute_height(offsets);
    if (height >= best_height_) return false;
    best_offsets_ = offsets;
    best_height_ = height;
    return true;
  }

  void run_squeaky_wheel(uint64_t step_limit) {
    constexpr size_t max_stalled_passes = 8 * SqueakyWheelSearch::heuristic_count;
    for (size_t stalled_passes = 0;
         stalled_passes < max_stalled_passes && !is_done() && step_counter_.step_count() + pass_steps_ <= step_limit;) {
      stalled_passes = update_best(squeaky_wheel_.run_next_pass(target())) ? 0 : stalled_passes + 1;
    }
  }

  // Tries the target first, which is usually feasible, and then bisects the remaining range.
  void run_exact_search() {
    if (is_done()) return;
    ExactSearch exact(problem_, step_counter_, random_generator_);
    int64_t trial_height = target();
    int64_t lowest_untried = trial_height;
    uint64_t step_budget = capacity_ >= proven_bound_ ? remaining_steps() / 4 * 3 : remaining_steps() / 2;
    while (!is_done() && lowest_untried < best_height_ && step_budget > pass_steps_) {
      const ExactSearch::SolveResult solve_result = exact.solve(trial_height, step_counter_.step_count() + step_budget);
      if (solve_result == ExactSearch::SolveResult::feasible) {
        update_best(exact.offsets());
      } else {
        lowest_untried = trial_height + 1;
        if (solve_result == ExactSearch::SolveResult::infeasible) proven_bound_ = trial_height + 1;
      }
      trial_height = lowest_untried + (best_height_ - lowest_untried) / 2;
      step_budget = remaining_steps() / 3;
    }
  }

  const Problem problem_;
  StepCounter step_counter_;
  RandomGenerator random_generator_;
  SqueakyWheelSearch squeaky_wheel_{problem_, step_counter_, random_generator_};
  uint64_t pass_steps_ = 0;  // The step count of one greedy pass.
  uint64_t step_limit_ = 0;

  int64_t capacity_ = -1;
  int64_t proven_bound_;
  int64_t best_height_ = INT64_MAX;
  Offsets best_offsets_;
};

}  // namespace

Packing pack_by_search(std::span<const MemBlock> blocks, const PlanOptions& options) {
  Search search(blocks, options);
  search.improve();
  return search.make_result(blocks);
}

}  // namespace intarsia::plan
