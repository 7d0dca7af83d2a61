#include "memory_planner/block_index.h"

#include <algorithm>
#include <bit>

#include "base/error.h"

namespace intarsia::plan {

BlockIndex::BlockIndex(std::span<const MemBlock> blocks) {
  INTARSIA_REQUIRE(blocks.size() < (1U << 30), "block count must be less than 2^30, got {}", blocks.size());
  by_id_.reserve(blocks.size());
  size_t remaining_bytes = max_plan_bytes;
  for (const MemBlock& block : blocks) {
    INTARSIA_REQUIRE(block.start < block.end, "{} must end after it starts", describe_block(block));
    INTARSIA_REQUIRE(std::has_single_bit(block.alignment), "{}: alignment must be a power of two, got {}",
                     describe_block(block), block.alignment);
    INTARSIA_REQUIRE(block.size < remaining_bytes && block.alignment < (remaining_bytes - block.size) / 2,
                     "with {}, the total size of the blocks exceeds 2^62 bytes", describe_block(block));
    remaining_bytes -= block.size + 2 * block.alignment;
    by_id_.emplace_back(block.id, by_id_.size());
  }
  if (!std::is_sorted(by_id_.begin(), by_id_.end())) std::sort(by_id_.begin(), by_id_.end());
  for (size_t index = 1; index < by_id_.size(); ++index) {
    INTARSIA_REQUIRE(by_id_[index - 1].first != by_id_[index].first, "two blocks have the id {}", by_id_[index].first);
  }
}

std::optional<uint32_t> BlockIndex::find(uint32_t id) const {
  if (id < by_id_.size() && by_id_[id].first == id) return by_id_[id].second;
  const auto found = std::partition_point(by_id_.begin(), by_id_.end(), [&](auto entry) { return entry.first < id; });
  return found != by_id_.end() && found->first == id ? std::optional(found->second) : std::nullopt;
}

std::string describe_block(const MemBlock& block) {
  return std::format("block {} ({} bytes over steps [{}, {}))", block.id, block.size, block.start, block.end);
}

}  // namespace intarsia::plan
