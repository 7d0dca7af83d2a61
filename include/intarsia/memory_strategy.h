#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "intarsia/export.h"

namespace intarsia {

/// A buffer to place: `size` bytes, live over the steps [start, end).
struct MemBlock {
  uint32_t id = 0;  ///< Chosen by the caller, and unique in one problem.
  int64_t start = 0;
  int64_t end = 0;
  size_t size = 0;
  size_t alignment = 1;  ///< A power of two.
  size_t offset = 0;     ///< Within its bin: the only field that a strategy sets.

  bool operator==(const MemBlock&) const = default;
};

/// A contiguous memory region and the blocks that share it.
struct MemBin {
  std::vector<MemBlock> blocks;
  size_t size = 0;
};

enum class BinAxes : uint8_t {
  single,  ///< Blocks in a bin have disjoint lifetimes: every offset is 0.
  multi,   ///< Blocks may also be live together, at different offsets.
};

struct PlanOptions {
  /// The available bytes. A search stops as soon as its plan fits; a plan that does not fit is still returned.
  std::optional<size_t> capacity;
  /// Limits a search's work deterministically. A step takes about a nanosecond. The default is 40,000 plus 100 per
  /// block: 2-3x the cost of the initial greedy plan.
  std::optional<uint64_t> max_steps;
};

/// The result of MemoryStrategy::pack.
struct Packing {
  std::vector<MemBin> bins;
  size_t proven_bound = 0;  ///< A proven lower bound on the size of any plan, or zero.
  uint64_t steps = 0;       ///< The number of search steps used.
};

/// Assigns bins and offsets to blocks from their lifetimes. Called from any thread, for every new set of shapes.
class INTARSIA_API MemoryStrategy {
 public:
  virtual ~MemoryStrategy() = default;

  virtual std::string_view name() const = 0;
  virtual BinAxes axes() const = 0;

  /// Assigns each block to exactly one bin. `plan_memory` validates both `blocks` and the result.
  virtual Packing pack(std::span<const MemBlock> blocks, const PlanOptions& options) const = 0;
};

inline constexpr std::string_view default_memory_strategy = "search";

/// "no_reuse", "single_axis", "greedy" and "search".
INTARSIA_API std::span<const std::string_view> memory_strategy_names();
/// Throws, listing the valid names, if `name` is unknown.
INTARSIA_API std::shared_ptr<const MemoryStrategy> make_memory_strategy(
    std::string_view name = default_memory_strategy);

/// Validated bins, concatenated in one arena.
struct MemoryPlan {
  std::vector<MemBin> bins;
  std::vector<size_t> offsets;  ///< Arena offset of each block, in input order.
  size_t size = 0;              ///< A multiple of the blocks' smallest alignment.
  size_t lower_bound = 0;       ///< The peak live bytes over all steps.
  size_t proven_bound = 0;      ///< No plan is smaller. At least `lower_bound`.
  uint64_t steps = 0;

  bool is_optimal() const { return size <= proven_bound; }
};

/// Runs `strategy` and validates its result. Throws ErrorCode::invalid_argument if a block has an empty lifetime, a
/// duplicate id or an invalid alignment, or if the total size exceeds 2^62; otherwise throws as `validate_bins` does.
INTARSIA_API MemoryPlan plan_memory(const MemoryStrategy& strategy, std::span<const MemBlock> blocks,
                                    const PlanOptions& options = {});

/// Checks in O(n log n) that each block is in exactly one bin, unmodified, aligned and in bounds, and overlaps no other
/// in both lifetime and address; adjacency is allowed. Throws ErrorCode::backend, naming the offending blocks.
INTARSIA_API void validate_bins(std::span<const MemBlock> blocks, std::span<const MemBin> bins, BinAxes axes);

}  // namespace intarsia
