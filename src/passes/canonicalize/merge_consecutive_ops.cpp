#include <algorithm>

#include "ir/shapes.h"
#include "ops/elementwise/cast.h"
#include "ops/quantization/quantize.h"
#include "ops/shape/concat.h"
#include "ops/shape/reshape.h"
#include "passes/canonicalize/patterns.h"

namespace intarsia::passes {
namespace {

/// Keeps merging a long chain of Concats linear in time.
constexpr size_t max_merged_concat_inputs = 64;

Value* merge_transposes(Rewriter& r, const Node& node) {
  const Integers first = get_permutation(*node.inputs[0]->producer);
  Integers composed = get_permutation(node);
  for (int64_t& axis : composed) axis = first[axis];
  return r.transpose(get_producer_input(node.inputs[0]), std::move(composed));
}

Value* merge_reshapes(Rewriter& r, const Node& node) {
  Value* x = get_producer_input(node.inputs[0]);
  if (r.has_same_shape(x, node.outputs[0])) return x;
  if (const auto entries = r.find_constant_reshape_target(x, r.dims(node.outputs[0]))) return r.reshape(x, *entries);
  const auto* reshape = node.op.as<ops::Reshape>();
  if (!reshape) return nullptr;
  const auto target = get_constant_integers(node.inputs[1]);
  const bool ignores_input_shape = reshape->allow_zero || (target && std::ranges::count(*target, 0) == 0);
  return ignores_input_shape ? r.emit_with_input(x)[0] : nullptr;
}

Value* merge_concats(Rewriter& r, const Node& node, int64_t axis) {
  const int64_t rank = node.outputs[0]->type.rank();
  Values parts;
  for (Value* part : node.inputs) {
    const auto* inner = match_single_use_producer<ops::Concat>(part);
    if (inner && normalize_axis(inner->axis, rank) == normalize_axis(axis, rank)) {
      parts.insert(parts.end(), part->producer->inputs.begin(), part->producer->inputs.end());
    } else {
      parts.push_back(part);
    }
  }
  return parts != node.inputs && parts.size() <= max_merged_concat_inputs ? r.concat(std::move(parts), axis) : nullptr;
}

/// Whether `to` represents every value of `from`, and a subsequent Cast has the same result from either.
bool is_widening(DataType from, DataType to) {
  if (from == DataType::boolean) return true;
  const bool same_kind = is_floating(from) == is_floating(to) && is_signed_integer(from) <= is_signed_integer(to);
  return same_kind && size_of(to) > size_of(from);
}

Value* merge_clips(Rewriter& r, const Node& node) {
  const Value* x = node.inputs[0];
  const auto* outer = node.op.as<ops::Unary>();
  const auto* inner = match_single_use_producer<ops::Unary>(x);
  if (!inner || inner->kind != UnaryKind::clip || !is_floating(x->type.dtype)) return nullptr;
  const double low = std::max(inner->alpha, outer->alpha);
  const double high = std::min(inner->beta, outer->beta);
  return low <= high ? r.unary(UnaryKind::clip, get_producer_input(x), low, high) : nullptr;
}

}  // namespace

Value* merge_consecutive_ops(Rewriter& r, const Node& node) {
  const Op& op = node.op;
  const Value* x = node.input(0);
  if (op.as<ops::Transpose>() && match_producer<ops::Transpose>(x)) return merge_transposes(r, node);
  if (is_reshape(&node) && is_reshape(x->producer)) return merge_reshapes(r, node);
  if (const auto* concat = op.as<ops::Concat>()) return merge_concats(r, node, concat->axis);
  if (is_unary(node.outputs[0], UnaryKind::clip)) return merge_clips(r, node);
  const bool merges_casts = op.as<ops::Cast>() && match_producer<ops::Cast>(x) &&
                            is_widening(get_producer_input(x)->type.dtype, x->type.dtype);
  const bool merges_quantizations = op.as<ops::SetQuantization>() && match_producer<ops::SetQuantization>(x);
  return merges_casts || merges_quantizations ? r.emit_with_input(get_producer_input(x))[0] : nullptr;
}

Value* convert_transpose_to_reshape(Rewriter& r, const Node& node) {
  if (!node.op.as<ops::Transpose>()) return nullptr;
  Value* x = node.inputs[0];
  if (!preserves_element_order(r.dims(x), get_permutation(node))) return nullptr;
  const auto entries = r.find_constant_reshape_target(x, r.dims(node.outputs[0]));
  return entries ? r.reshape(x, *entries) : nullptr;
}

}  // namespace intarsia::passes
