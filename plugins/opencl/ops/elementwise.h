#pragma once

#include "opencl/lowering/lowering.h"

namespace intarsia::opencl {

/// Returns the unary operator `name` with the node's `alpha` and `beta`, or nothing if it has no kernel. An empty
/// `name` is the identity.
std::optional<UnaryFunction> find_unary_function(std::string_view name, const NodeView& node);

/// These two extend an expression, and first evaluate operands that leave no capacity for that.
Expression apply_unary(Lowering& lowering, const UnaryFunction& function, const Expression& x);
Expression apply_binary(Lowering& lowering, Opcode opcode, Expression left, Expression right);

}  // namespace intarsia::opencl
