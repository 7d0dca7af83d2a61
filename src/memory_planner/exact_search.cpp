#include "memory_planner/exact_search.h"

#include <algorithm>
#include <bit>

namespace intarsia::plan {
namespace {

constexpr uint64_t failures_per_restart = 50;
constexpr double conflict_decay = 0.95;
constexpr double priority_noise = 0.35;

// 1, 1, 2, 1, 1, 2, 4, ... for index 1, 2, 3, ...
uint64_t get_luby_term(uint64_t index) {
  while (!std::has_single_bit(index + 1)) index -= std::bit_floor(index) - 1;
  return (index + 1) / 2;
}

}  // namespace

std::optional<uint64_t> ExactSearch::estimate_min_steps(const Problem& problem) {
  constexpr uint64_t max_overlap_count = 2'000'000;  // Each takes 16 to 48 bytes of the trail.
  const std::vector<uint32_t> first_items = problem.compute_first_items();
  uint64_t overlap_count = 0;
  for (uint32_t index = 0; index < problem.items.size(); ++index) {
    overlap_count += problem.items[index].span() + first_items[problem.items[index].end] - index;
  }
  if (overlap_count > max_overlap_count) return std::nullopt;
  return 10 * overlap_count + problem.items.size() * problem.sections / 2;
}

ExactSearch::ExactSearch(const Problem& problem, StepCounter& step_counter, RandomGenerator& random_generator)
    : problem_(problem),
      step_counter_(step_counter),
      random_generator_(random_generator),
      skyline_(problem, step_counter),
      priorities_(problem.items.size()),
      conflict_weights_(problem.sections, 1),
      count_changes_(problem.sections + 1) {}

ExactSearch::SolveResult ExactSearch::solve(int64_t capacity, uint64_t step_limit) {
  skyline_.reset(capacity);
  decisions_.clear();
  restarts_ = 0;
  assign_priorities();
  while (step_counter_.step_count() < step_limit) {
    const BranchCandidate candidate =
        select_branch(decisions_.empty() ? SectionRange{0, problem_.sections} : decisions_.back().scope);
    if (candidate.section >= 0) {
      branch(candidate.section, candidate.score == 0);
    } else if (!candidate.has_raised_bound) {
      if (decisions_.empty()) return SolveResult::feasible;
      decisions_.pop_back();  // Its whole scope is packed, so no later conflict can involve it.
      continue;
    }
    const std::optional<int32_t> failure = candidate.failure ? candidate.failure : skyline_.propagate();
    if (failure && !backtrack(*failure)) return SolveResult::infeasible;
  }
  return SolveResult::unknown;
}

ExactSearch::BranchCandidate ExactSearch::select_branch(SectionRange scope) {
  BranchCandidate result;
  for (SectionRange run{scope.begin, scope.begin}; run.end < scope.end && !result.has_raised_bound;
       run.begin = run.end) {
    const int64_t height = skyline_.height(run.begin);
    do {
      ++run.end;
    } while (skyline_.is_linked(run.end) && skyline_.height(run.end) == height);
    const bool has_lower_neighbor = (skyline_.is_linked(run.begin) && skyline_.height(run.begin - 1) < height) ||
                                    (skyline_.is_linked(run.end) && skyline_.height(run.end) < height);
    if (height != Skyline::closed && !has_lower_neighbor) scan_valley(run, result);
  }
  step_counter_.add_steps(20 + scope.end - scope.begin);
  return result;
}

void ExactSearch::scan_valley(SectionRange valley, BranchCandidate& result) {
  const int64_t height = skyline_.height(valley.begin);
  const uint32_t first = skyline_.first_item(valley.begin);
  const uint32_t last = skyline_.first_item(valley.end);
  step_counter_.add_steps(last - first + 2 * (valley.end - valley.begin));
  std::fill(count_changes_.begin() + valley.begin, count_changes_.begin() + valley.end + 1, 0);
  for (uint32_t index = first; index < last && !result.failure; ++index) {
    if (skyline_.floor(index) != height) continue;
    const Item& item = problem_.items[index];
    ++count_changes_[item.first];
    --count_changes_[item.end];
    if (skyline_.is_supported(index)) continue;
    result = {.has_raised_bound = true};
    if (!skyline_.raise_lower_bound(index)) result.failure = item.first;
  }
  if (result.has_raised_bound) return;

  int32_t candidates = 0;
  for (int32_t section = valley.begin; section < valley.end; ++section) {
    candidates += count_changes_[section];
    const int32_t alternatives = candidates + (skyline_.slack(section) > 0);  // Slack allows leaving a gap.
    const double score = alternatives == 1 ? 0 : alternatives / conflict_weights_[section];
    if (result.section < 0 || score < result.score) result = {section, score};
  }
}

void ExactSearch::branch(int32_t section, bool is_forced) {
  std::optional<uint32_t> best;
  for (const uint32_t item : skyline_.get_section_items(section)) {
    if (skyline_.floor(item) == skyline_.height(section) && (!best || priorities_[item] > priorities_[*best])) {
      best = item;
    }
  }
  if (!is_forced) {
    SectionRange scope{section, section + 1};
    while (skyline_.is_linked(scope.begin)) --scope.begin;
    while (skyline_.is_linked(scope.end)) ++scope.end;
    decisions_.push_back({skyline_.checkpoint(), *best, scope});
  }
  skyline_.place(*best);
}

bool ExactSearch::backtrack(int32_t failed_section) {
  conflict_weights_[failed_section] += conflict_increment_;
  conflict_increment_ /= conflict_decay;
  if (conflict_increment_ > 1e100) {
    for (double& weight : conflict_weights_) weight = (weight + 1) * 1e-100;
    conflict_increment_ *= 1e-100;
  }

  const auto is_unrelated = [&](SectionRange scope) {
    return failed_section < scope.begin || failed_section >= scope.end;
  };
  while (!decisions_.empty() && is_unrelated(decisions_.back().scope)) decisions_.pop_back();
  if (decisions_.empty()) return false;

  if (failures_left_ == 0 && decisions_.size() > 1) {
    skyline_.undo(decisions_.front().checkpoint);
    decisions_.clear();
    ++restarts_;
    assign_priorities();
    return true;
  }
  failures_left_ -= failures_left_ > 0;
  skyline_.undo(decisions_.back().checkpoint);
  skyline_.exclude_offset(decisions_.back().item);
  decisions_.pop_back();
  return true;
}

// Restarts cycle through longest lifetime, largest area and largest size. Noise is added after the first cycle.
void ExactSearch::assign_priorities() {
  for (size_t index = 0; index < priorities_.size(); ++index) {
    const double length = problem_.items[index].span() / static_cast<double>(problem_.sections);
    const double size = static_cast<double>(problem_.items[index].size) / static_cast<double>(problem_.bound);
    const double heuristic_scores[] = {length * (1 + size / 100), length * size, size * (1 + length / 100)};
    priorities_[index] = heuristic_scores[restarts_ % 3] *
                         (restarts_ < 3 ? 1 : 1 + priority_noise * random_generator_.generate_uniform());
  }
  step_counter_.add_steps(4 * priorities_.size());
  failures_left_ = failures_per_restart * get_luby_term(restarts_ + 1);
}

}  // namespace intarsia::plan
