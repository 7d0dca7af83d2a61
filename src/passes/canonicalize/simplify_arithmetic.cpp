#include <cmath>

#include "passes/canonicalize/patterns.h"

namespace intarsia::passes {
namespace {

Value* simplify_power(Rewriter& r, Value* x, double exponent) {
  if (exponent == 0.5) return r.unary(UnaryKind::sqrt, x);
  if (exponent == -0.5) return r.unary(UnaryKind::rsqrt, x);
  if (exponent == -1) return r.unary(UnaryKind::reciprocal, x);
  if (exponent != 2 && exponent != 3 && exponent != 4) return nullptr;
  Value* square = r.mul(x, x);
  return exponent == 2 ? square : r.mul(square, exponent == 3 ? x : square);
}

/// Matches max(x, slope * x) with 0 < slope < 1.
Value* fuse_leaky_relu(Rewriter& r, const Node& node) {
  for (const int side : {0, 1}) {
    const auto scaled = match_scaled(node.inputs[side]);
    if (scaled && scaled->x == node.inputs[1 - side] && scaled->scalar > 0 && scaled->scalar < 1) {
      return r.unary(UnaryKind::leaky_relu, scaled->x, scaled->scalar);
    }
  }
  return nullptr;
}

}  // namespace

Value* simplify_arithmetic(Rewriter& r, const Node& node) {
  const Value* y = node.outputs[0];
  if (!is_floating(y->type.dtype)) return nullptr;
  if (is_unary(y, UnaryKind::reciprocal) && is_unary(get_producer_input(y), UnaryKind::sqrt)) {
    return r.unary(UnaryKind::rsqrt, get_producer_input(get_producer_input(y)));
  }
  const auto* binary = node.op.as<ops::Binary>();
  if (!binary) return nullptr;
  if (binary->kind == BinaryKind::div && get_splat_value(node.inputs[0]) == 1 && r.has_same_shape(node.inputs[1], y)) {
    return r.unary(UnaryKind::reciprocal, node.inputs[1]);
  }
  const auto scalar_op = match_scalar_op(y, binary->kind);
  if (!scalar_op) return binary->kind == BinaryKind::max ? fuse_leaky_relu(r, node) : nullptr;
  const auto [x, scalar] = *scalar_op;
  if (std::isnan(scalar)) return nullptr;
  switch (binary->kind) {
    case BinaryKind::pow: return simplify_power(r, x, scalar);
    case BinaryKind::max: return r.unary(UnaryKind::clip, x, scalar, INFINITY);
    case BinaryKind::min: return r.unary(UnaryKind::clip, x, -INFINITY, scalar);
    case BinaryKind::prelu: return r.unary(UnaryKind::leaky_relu, x, scalar);
    default: return nullptr;
  }
}

}  // namespace intarsia::passes
