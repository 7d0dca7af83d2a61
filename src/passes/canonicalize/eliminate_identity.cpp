#include <algorithm>
#include <cmath>

#include "ir/shapes.h"
#include "ops/elementwise/cast.h"
#include "ops/elementwise/where.h"
#include "ops/nn/pool.h"
#include "ops/quantization/quantize.h"
#include "ops/shape/concat.h"
#include "ops/shape/expand.h"
#include "ops/shape/pad.h"
#include "ops/shape/slice.h"
#include "passes/canonicalize/patterns.h"

namespace intarsia::passes {
namespace {

/// Returns the operand that an elementwise node passes through unchanged, apart from broadcasting; else null.
Value* find_passthrough_operand(const Node& node) {
  if (node.op.as<ops::Where>()) {
    const auto condition = get_splat_value(node.inputs[0]);
    return condition ? node.inputs[*condition != 0 ? 1 : 2] : nullptr;
  }
  const auto* binary = node.op.as<ops::Binary>();
  if (!binary) return nullptr;
  const auto match_identity_element = [&](double identity, bool is_commutative) -> Value* {
    if (get_splat_value(node.inputs[1]) == identity) return node.inputs[0];
    return is_commutative && get_splat_value(node.inputs[0]) == identity ? node.inputs[1] : nullptr;
  };
  switch (binary->kind) {
    case BinaryKind::add:
    case BinaryKind::logical_or: return match_identity_element(0, true);
    case BinaryKind::sub: return match_identity_element(0, false);
    case BinaryKind::mul:
    case BinaryKind::logical_and: return match_identity_element(1, true);
    case BinaryKind::div:
    case BinaryKind::pow: return match_identity_element(1, false);
    default: return nullptr;
  }
}

/// Whether the node is the identity whenever its output shape equals the shape of input 0.
bool is_identity_if_same_shape(const Node& node) {
  const Op& op = node.op;
  if (is_reshape(&node) || op.as<ops::Expand>()) return true;
  if (op.as<ops::Transpose>()) return std::ranges::is_sorted(get_permutation(node));
  if (op.as<ops::Slice>()) return !node.input(4) || get_splat_value(node.inputs[4]) == 1;
  if (op.as<ops::Pad>()) return get_splat_value(node.inputs[1]) == 0;
  if (const auto* pool = op.as<ops::Pool>()) {
    const auto is_one = [](int64_t number) { return number == 1; };
    return pool->kind != ops::PoolKind::lp && std::ranges::all_of(pool->kernel, is_one) &&
           std::ranges::all_of(pool->window.strides, is_one);
  }
  if (const auto* unary = op.as<ops::Unary>()) return *unary == ops::Unary{UnaryKind::clip, -INFINITY, INFINITY};
  return false;
}

Value* remove_empty_concat_inputs(Rewriter& r, const Node& node, int64_t axis) {
  Values parts = node.inputs;
  std::erase_if(parts,
                [&](const Value* part) { return part->type.shape[normalize_axis(axis, part->type.rank())] == 0; });
  if (parts.size() == 1) return parts[0];
  return parts.empty() || parts.size() == node.inputs.size() ? nullptr : r.concat(std::move(parts), axis);
}

}  // namespace

Value* eliminate_identity(Rewriter& r, const Node& node) {
  if (node.op.as<ops::Cast>() || node.op.as<ops::SetQuantization>()) {
    const bool same =
        ops::QuantizedType::from_type(node.inputs[0]->type) == ops::QuantizedType::from_type(node.outputs[0]->type);
    return same ? node.inputs[0] : nullptr;
  }
  if (!node.input(0) || !is_ranked(node)) return nullptr;
  if (const auto* concat = node.op.as<ops::Concat>()) return remove_empty_concat_inputs(r, node, concat->axis);
  if (node.op.as<ops::Split>() && node.outputs.size() == 1) return node.inputs[0];
  Value* passthrough = is_identity_if_same_shape(node) ? node.inputs[0] : find_passthrough_operand(node);
  return passthrough && r.has_same_shape(passthrough, node.outputs[0]) ? passthrough : nullptr;
}

Value* eliminate_expand(Rewriter& r, const Node& node) {
  if (count_elementwise_operands(node) < 2) return nullptr;
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    if (!match_producer<ops::Expand>(node.inputs[i])) continue;
    Values inputs = node.inputs;
    inputs[i] = get_producer_input(inputs[i]);
    Value* without_expand = r.emit(node.op, std::move(inputs));
    if (r.has_same_shape(without_expand, node.outputs[0])) return without_expand;
  }
  return nullptr;
}

}  // namespace intarsia::passes
