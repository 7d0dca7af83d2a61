#include <algorithm>

#include "base/error.h"
#include "memory_planner/validator.h"

namespace intarsia {

void validate_bins(std::span<const MemBlock> blocks, std::span<const MemBin> bins, BinAxes axes) {
  plan::validate_and_lay_out(blocks, plan::BlockIndex(blocks), bins, axes);
}

MemoryPlan plan_memory(const MemoryStrategy& strategy, std::span<const MemBlock> blocks, const PlanOptions& options) {
  const plan::BlockIndex index(blocks);
  try {
    Packing packing = strategy.pack(blocks, options);
    MemoryPlan result = plan::validate_and_lay_out(blocks, index, packing.bins, strategy.axes());
    result.bins = std::move(packing.bins);
    result.proven_bound = std::max(result.lower_bound, std::min(packing.proven_bound, result.size));
    result.steps = packing.steps;
    return result;
  } catch (const Error& error) {
    rethrow_with_context(std::format("memory strategy \"{}\"", strategy.name()), error);
  }
}

}  // namespace intarsia
