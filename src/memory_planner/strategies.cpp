#include <array>
#include <ranges>

#include "base/error.h"
#include "base/string_join.h"
#include "memory_planner/greedy.h"
#include "memory_planner/interval_set.h"
#include "memory_planner/search.h"

namespace intarsia {
namespace plan {
namespace {

void add_to_single_axis_bin(MemBin& bin, MemBlock block) {
  block.offset = 0;
  bin.size = std::max(bin.size, block.size);
  bin.blocks.push_back(block);
}

Packing pack_without_reuse(std::span<const MemBlock> blocks, const PlanOptions& /*options*/) {
  Packing packing;
  for (const MemBlock& block : blocks) add_to_single_axis_bin(packing.bins.emplace_back(), block);
  return packing;
}

// Largest first, each into the first bin that is free for its whole lifetime.
Packing pack_single_axis(std::span<const MemBlock> blocks, const PlanOptions& /*options*/) {
  const Problem problem(blocks);
  Packing packing{.bins = std::vector<MemBin>(1)};
  std::vector<IntervalSet> occupied_intervals(1);
  for (const uint32_t index : order_by_size(problem)) {
    const Item& item = problem.items[index];
    size_t bin = 0;
    while (bin < occupied_intervals.size() && occupied_intervals[bin].overlaps({item.first, item.end})) ++bin;
    if (bin == occupied_intervals.size()) {
      occupied_intervals.emplace_back();
      packing.bins.emplace_back();
    }
    occupied_intervals[bin].add({item.first, item.end});
    add_to_single_axis_bin(packing.bins[bin], blocks[item.block]);
  }
  for (const MemBlock& block : blocks) {
    if (block.size == 0) add_to_single_axis_bin(packing.bins[0], block);
  }
  return packing;
}

Packing pack_greedily(std::span<const MemBlock> blocks, const PlanOptions& /*options*/) {
  const Problem problem(blocks);
  StepCounter step_counter;
  return problem.make_packing(blocks, place_first_fit(problem, order_by_size(problem), step_counter));
}

class BuiltInStrategy final : public MemoryStrategy {
 public:
  using Pack = Packing (*)(std::span<const MemBlock>, const PlanOptions&);

  BuiltInStrategy(std::string_view name, BinAxes axes, Pack pack) : name_(name), axes_(axes), pack_(pack) {}

  std::string_view name() const override { return name_; }
  BinAxes axes() const override { return axes_; }
  Packing pack(std::span<const MemBlock> blocks, const PlanOptions& options) const override {
    return pack_(blocks, options);
  }

 private:
  std::string_view name_;
  BinAxes axes_;
  Pack pack_;
};

constexpr std::array<std::string_view, 4> strategy_names{"no_reuse", "single_axis", "greedy", "search"};
constexpr std::array<std::pair<BinAxes, BuiltInStrategy::Pack>, 4> strategy_implementations{{
    {BinAxes::single, pack_without_reuse},
    {BinAxes::single, pack_single_axis},
    {BinAxes::multi, pack_greedily},
    {BinAxes::multi, pack_by_search},
}};

}  // namespace
}  // namespace plan

std::span<const std::string_view> memory_strategy_names() { return plan::strategy_names; }

std::shared_ptr<const MemoryStrategy> make_memory_strategy(std::string_view name) {
  for (const auto& [candidate, implementation] :
       std::views::zip(plan::strategy_names, plan::strategy_implementations)) {
    const auto [axes, pack] = implementation;
    if (candidate == name) return std::make_shared<plan::BuiltInStrategy>(candidate, axes, pack);
  }
  fail(ErrorCode::invalid_argument, "unknown memory strategy \"{}\"; expected one of {}", name,
       join_strings(plan::strategy_names, ", "));
}

}  // namespace intarsia
