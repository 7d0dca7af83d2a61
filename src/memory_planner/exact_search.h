#pragma once

#include "memory_planner/random_generator.h"
#include "memory_planner/skyline.h"

namespace intarsia::plan {

/// Complete backtracking search that decides whether a problem fits in a capacity, given enough steps.
///
/// It selects a section in a valley (local minimum) of the skyline, and branches on whether one item is placed there.
/// The section has the smallest ratio of alternatives to conflict weight (as in dom/wdeg), so the hardest part is
/// solved first. The search restarts on the Luby sequence with different item priorities, and treats time ranges that
/// no unplaced item connects as independent subproblems.
class ExactSearch {
 public:
  enum class SolveResult : uint8_t { feasible, infeasible, unknown };

  /// The minimum step count needed to find a packing, or nullopt if the trail would use too much memory.
  static std::optional<uint64_t> estimate_min_steps(const Problem& problem);

  ExactSearch(const Problem& problem, StepCounter& step_counter, RandomGenerator& random_generator);

  /// Returns `unknown` once `step_counter` reaches `step_limit`. Requires `capacity >= problem.bound`.
  SolveResult solve(int64_t capacity, uint64_t step_limit);
  /// Valid after `solve` returns `feasible`.
  const Offsets& offsets() const { return skyline_.offsets(); }

 private:
  struct SectionRange {
    int32_t begin = 0;
    int32_t end = 0;
  };
  struct Decision {
    size_t checkpoint;
    uint32_t item;
    SectionRange scope;  // The sections that it can affect.
  };
  struct BranchCandidate {
    int32_t section = -1;  // The section to branch on, or -1 if the range is fully packed or has changed.
    double score = 0;
    bool has_raised_bound = false;
    std::optional<int32_t> failure;
  };

  BranchCandidate select_branch(SectionRange scope);
  void scan_valley(SectionRange valley, BranchCandidate& result);
  void branch(int32_t section, bool is_forced);
  /// Returns false if no decision is left to undo.
  bool backtrack(int32_t failed_section);
  void assign_priorities();

  const Problem& problem_;
  StepCounter& step_counter_;
  RandomGenerator& random_generator_;
  Skyline skyline_;
  std::vector<Decision> decisions_;
  std::vector<double> priorities_;        // By item.
  std::vector<double> conflict_weights_;  // By section.
  std::vector<int32_t> count_changes_;    // By section: scratch for `scan_valley`.
  double conflict_increment_ = 1;
  uint64_t restarts_ = 0;
  uint64_t failures_left_ = 0;
};

}  // namespace intarsia::plan
