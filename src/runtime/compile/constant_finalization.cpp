#include "runtime/compile/constant_finalization.h"

#include <ranges>

#include "base/packed_weight_cache.h"

namespace intarsia::runtime {
namespace {

/// Shape inference and constant folding read small constants, so constants up to this size are retained even if packed.
constexpr size_t max_retained_constant_bytes = 1024;

/// Returns an aligned copy of the constant, stored in `weight_cache` if that is not null.
TensorPtr copy_constant(const Value& value, PackedWeightCache* weight_cache) {
  if (weight_cache) weight_cache->set_weight_key(value.name);
  const Tensor& constant = *value.constant;
  PackedBytes copy = get_or_pack_bytes(weight_cache, constant.type().byte_size(),
                                       [&](std::byte* destination) { constant.copy_to(destination); });
  return Tensor::borrow(constant.type(), copy.bytes, std::move(copy.owner));
}

}  // namespace

void finalize_constants(Graph& graph, const PartitionedGraph& partitioned, PackedWeightCache* weight_cache) {
  std::vector<bool> is_read(graph.value_count());
  for (const AssignedNode& assigned : partitioned.nodes) {
    for (const auto [input_index, input] : std::views::enumerate(assigned.node->inputs)) {
      if (!input || !input->constant) continue;
      if (!assigned.partition || !assigned.partition->has_packed(*assigned.node, input_index)) {
        is_read[input->id] = true;
      }
    }
  }
  for (Value& value : graph.values()) {
    if (!value.constant) continue;
    const bool is_small = value.is_used() && value.type.byte_size() <= max_retained_constant_bytes;
    if (!is_read[value.id] && value.output_use_count == 0 && !is_small) {
      value.constant.reset();
    } else if (value.constant->is_borrowed() || (weight_cache && !is_small)) {
      value.constant = copy_constant(value, weight_cache);
    }
  }
}

}  // namespace intarsia::runtime
