#pragma once

#include "intarsia/memory_strategy.h"

namespace intarsia::plan {

/// Finds blocks by id.
class BlockIndex {
 public:
  /// Throws ErrorCode::invalid_argument if any block is invalid or an id is duplicated.
  explicit BlockIndex(std::span<const MemBlock> blocks);

  /// The index in `blocks` of the block with this `id`.
  std::optional<uint32_t> find(uint32_t id) const;

 private:
  std::vector<std::pair<uint32_t, uint32_t>> by_id_;
};

/// The maximum total size of the blocks or bins, so that sums and differences of two offsets fit in int64_t.
inline constexpr size_t max_plan_bytes = size_t{1} << 62;

/// "block 7 (1024 bytes over steps [2, 5))"
std::string describe_block(const MemBlock& block);

}  // namespace intarsia::plan
