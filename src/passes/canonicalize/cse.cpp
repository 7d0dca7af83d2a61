#include <algorithm>
#include <bit>

#include "base/hash.h"
#include "passes/canonicalize/patterns.h"

namespace intarsia::passes {
namespace {

/// A prefix that distinguishes most constants without reading whole weight tensors.
constexpr size_t hashed_bytes = 64;
/// Keeps the pass linear when many nodes differ only in their attributes.
constexpr size_t max_candidates = 16;

std::string_view get_constant_bytes(const Value* constant) {
  return {reinterpret_cast<const char*>(constant->constant->ref().data()), constant->type.byte_size()};
}

uint64_t hash_node(const Node& node) {
  const std::hash<std::string_view> hash_text;
  uint64_t hash = hash_text(node.op.name());
  for (const Value* input : node.inputs) {
    if (!input) continue;
    hash =
        combine_hash(hash, input->constant ? hash_text(get_constant_bytes(input).substr(0, hashed_bytes)) : input->id);
  }
  return hash;
}

bool is_same_value(const Value* a, const Value* b) {
  return a == b ||
         (a && b && a->constant && b->constant && a->type == b->type && get_constant_bytes(a) == get_constant_bytes(b));
}

/// The nodes visited so far. One open-addressing table, because every node is looked up several times per load.
class NodeHashTable {
 public:
  explicit NodeHashTable(size_t count) : slots_(std::bit_ceil(2 * count + 2)) {}

  /// Returns a visited node equivalent to `node`. If there is none, inserts `node` and returns null.
  const Node* find_equivalent_node(const Node& node) {
    const uint64_t hash = hash_node(node);
    size_t slot_index = hash >> (std::countl_zero(slots_.size()) + 1);
    for (size_t candidates = 0; slots_[slot_index].node; slot_index = (slot_index + 1) & (slots_.size() - 1)) {
      const auto [other_hash, other] = slots_[slot_index];
      if (other_hash != hash) continue;
      if (other->op == node.op && std::ranges::equal(other->inputs, node.inputs, is_same_value)) return other;
      if (++candidates == max_candidates) return nullptr;
    }
    slots_[slot_index] = {hash, &node};
    return nullptr;
  }

 private:
  struct Slot {
    uint64_t hash = 0;
    const Node* node = nullptr;
  };
  std::vector<Slot> slots_;
};

}  // namespace

void eliminate_common_subexpressions(Graph& graph) {
  NodeHashTable visited(graph.nodes().size());
  for (auto next = graph.nodes().begin(); next != graph.nodes().end();) {
    Node& node = *next++;
    const Node* equivalent = visited.find_equivalent_node(node);
    if (!equivalent) continue;
    for (size_t i = 0; i < node.outputs.size(); ++i) graph.replace_uses(node.outputs[i], equivalent->outputs[i]);
    graph.erase(node);
  }
}

}  // namespace intarsia::passes
