#include <algorithm>

#include "ir/shapes.h"
#include "ops/shape/concat.h"
#include "ops/shape/slice.h"
#include "passes/canonicalize/patterns.h"

namespace intarsia::passes {
namespace {

/// Each Slice scans all inputs of the Concat, so a Concat with more inputs is skipped.
constexpr size_t max_sliced_concat_inputs = 64;

/// A contiguous index range along one static axis.
struct IndexRange {
  int64_t axis = 0;
  int64_t begin = 0;
  int64_t end = 0;
};

std::optional<IndexRange> match_index_range(const Value* sliced) {
  if (!match_producer<ops::Slice>(sliced)) return std::nullopt;
  const Node& node = *sliced->producer;
  const auto axes = get_axes_operand(node, 3, node.inputs[1]->type.shape);
  const auto starts = get_constant_integers(node.inputs[1]);
  if (!axes || axes->size() != 1 || !starts || (node.input(4) && get_splat_value(node.inputs[4]) != 1))
    return std::nullopt;
  const int64_t axis = axes->front();
  const int64_t axis_size = node.inputs[0]->type.shape[axis];
  const int64_t count = sliced->type.shape[axis];
  if (axis_size == free_dim || count <= 0) return std::nullopt;
  const int64_t begin = starts->front() < 0 ? std::max<int64_t>(starts->front() + axis_size, 0) : starts->front();
  return IndexRange{axis, begin, begin + count};
}

bool is_concat_on_axis(const Node* node, int64_t axis) {
  const auto* concat = node ? node->op.as<ops::Concat>() : nullptr;
  return concat && is_ranked(*node) && normalize_axis(concat->axis, node->outputs[0]->type.rank()) == axis;
}

}  // namespace

Value* fold_slice_of_concat(Rewriter& r, const Node& node) {
  const auto range = match_index_range(node.outputs[0]);
  if (!range) return nullptr;
  const auto [axis, begin, end] = *range;
  const Value* x = node.inputs[0];
  if (const auto outer = match_index_range(x); outer && outer->axis == axis) {
    return r.slice(get_producer_input(x), axis, outer->begin + begin, outer->begin + end);
  }
  if (!is_concat_on_axis(x->producer, axis) || x->producer->inputs.size() > max_sliced_concat_inputs) return nullptr;
  Values chunks;
  int64_t first = 0;
  for (Value* part : x->producer->inputs) {
    const int64_t axis_size = part->type.shape[axis];
    if (begin < first + axis_size && end > first) {
      chunks.push_back(r.slice(part, axis, std::max<int64_t>(begin - first, 0), std::min(end - first, axis_size)));
    }
    first += axis_size;
  }
  // Concatenating several chunks adds a copy, unless the result feeds directly into another Concat.
  const bool adds_copy = chunks.size() > 1 && !is_concat_on_axis(node.outputs[0]->get_single_user(), axis);
  return adds_copy ? nullptr : r.concat(std::move(chunks), axis);
}

}  // namespace intarsia::passes
