#include "ops/elementwise/where.h"
#include "passes/canonicalize/patterns.h"

namespace intarsia::passes {

Value* fix_atan2_at_origin(Rewriter& r, const Node& node) {
  if (!node.op.as<ops::Where>()) return nullptr;
  Value* angle = node.inputs[2];
  if (!is_unary(angle, UnaryKind::atan) || !is_binary(get_producer_input(angle), BinaryKind::div)) return nullptr;
  Value* y = get_producer_input(get_producer_input(angle), 0);
  Value* x = get_producer_input(get_producer_input(angle), 1);
  const auto half_plane = match_scalar_op(node.inputs[0], BinaryKind::less);
  if (!half_plane || half_plane->x != x || half_plane->scalar != 0) return nullptr;
  Value* zero = r.scalar_like(x, 0);
  Value* on_axis = r.binary(BinaryKind::equal, y, zero);
  Value* at_origin = r.binary(BinaryKind::logical_and, on_axis, r.binary(BinaryKind::equal, x, zero));
  return r.where(node.inputs[0], node.inputs[1], r.where(at_origin, zero, angle));
}

}  // namespace intarsia::passes
