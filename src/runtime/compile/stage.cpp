#include "runtime/compile/stage.h"

#include <algorithm>

#include "base/aligned_buffer.h"
#include "base/checked_math.h"
#include "base/hash.h"
#include "ir/shapes.h"

namespace intarsia::runtime {

std::shared_ptr<const ResumePoint> make_entry_point(const PartitionedGraph& graph) {
  auto entry = std::make_shared<ResumePoint>();
  entry->scopes.push_back({.graph = &graph});
  const auto add_live_tensor = [&](const Value* value, SlotId slot) {
    const auto index = static_cast<uint32_t>(entry->tensors.size());
    const bool is_dynamic = !value->type.is_static();
    entry->scopes[0].live.emplace_back(value->id, index);
    entry->tensors.push_back({.type = value->type, .slot = slot, .source = value, .shape_in_key = is_dynamic});
    if (is_dynamic) entry->keyed_indices.push_back(index);
  };
  SlotId slot = 0;
  for (const IoInfo& input : graph.graph->inputs()) add_live_tensor(input.value, slot++);
  slot = SlotLayout(*graph.graph).first_state;
  for (const State& state : graph.graph->states()) add_live_tensor(state.current, slot++);
  return entry;
}

void init_stage_key(StageKey& key, const ResumePoint& start) {
  key.clear();
  key.push_back(reinterpret_cast<intptr_t>(&start));
}

void add_shape_to_key(StageKey& key, std::span<const int64_t> shape) {
  key.push_back(std::ssize(shape));
  for (const int64_t dim : shape) key.push_back(dim);
}

void add_value_to_key(StageKey& key, std::span<const std::byte> value) {
  const size_t first = key.size();
  key.resize(first + ceil_div(std::ssize(value), sizeof(int64_t)));
  std::ranges::copy(value, reinterpret_cast<std::byte*>(key.data() + first));
}

uint64_t hash_stage_key(const StageKey& key) {
  uint64_t hash = 0;
  for (const int64_t word : key) hash = combine_hash(hash, static_cast<uint64_t>(word));
  return hash;
}

std::byte* empty_tensor_address() {
  alignas(buffer_alignment) static constexpr std::byte placeholder{};
  return const_cast<std::byte*>(&placeholder);
}

bool is_shape_compatible(const TensorType& declared, std::span<const int64_t> shape) {
  return !declared.has_rank || std::ranges::equal(declared.shape, shape, are_dims_compatible);
}

}  // namespace intarsia::runtime
