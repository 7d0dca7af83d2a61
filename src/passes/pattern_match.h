#pragma once

#include "ops/quantization/quantized.h"
#include "ops/shape/transpose.h"
#include "ops/support/op_builder.h"
#include "passes/analysis/symbolic_dim.h"

/// Read-only graph queries for rewrite patterns.
namespace intarsia::passes {

using ops::BinaryKind;
using ops::Integers;
using ops::ReduceKind;
using ops::UnaryKind;
using ops::unwrap_quantized;
using ops::Values;

/// Whether all the node's inputs and outputs have a rank.
bool is_ranked(const Node& node);

/// Returns the operator that produces `value` if it is a T and its node is ranked, else null.
template <Operator T>
const T* match_producer(const Value* value) {
  const T* op = value->producer ? value->producer->op.as<T>() : nullptr;
  return op && is_ranked(*value->producer) ? op : nullptr;
}

/// As `match_producer`, but only if `value` has a single user, into which the producer can therefore be fused.
template <Operator T>
const T* match_single_use_producer(const Value* value) {
  return value->get_single_user() ? match_producer<T>(value) : nullptr;
}

/// Returns input `index` of the node that produces `value`.
inline Value* get_producer_input(const Value* value, size_t index = 0) { return value->producer->input(index); }

bool is_unary(const Value* value, UnaryKind kind);
bool is_binary(const Value* value, BinaryKind kind);
/// Returns the number of leading inputs that the node maps elementwise, with broadcasting; 0 if it is not elementwise.
size_t count_elementwise_operands(const Node& node);
/// Whether the node is a float Conv, ConvTranspose or MatMul with no fused activation or residual.
bool is_unfused_conv_or_matmul(const Node* node);
/// Whether the node is a Conv, ConvTranspose or Pool with three spatial axes.
bool is_3d_window_op(const Node& node);
/// Whether the node changes only the shape of input 0, preserving the element order.
bool is_reshape(const Node* node);
/// Returns the source of the reshapes that produce `value`, or `value` itself.
Value* skip_reshapes(Value* value);

bool is_absent_or_constant(const Value* value);
std::optional<Integers> get_constant_integers(const Value* value);
/// Returns the common value of a constant whose elements are all equal, else nullopt.
std::optional<double> get_splat_value(const Value* value);
/// Whether `a` and `b` are equal up to rounding to float32 or to four digits.
bool is_close(double a, double b);

/// `x` combined with a one-element constant that does not change its shape.
struct ScalarOpMatch {
  Value* x = nullptr;
  double scalar = 0;
};
/// Matches `x op scalar`, and also `scalar op x` if the operator is commutative.
std::optional<ScalarOpMatch> match_scalar_op(const Value* value, BinaryKind kind);
/// Matches a float `x * scalar` with a finite, non-zero scalar, expressed as a Mul, a Div or a Neg.
std::optional<ScalarOpMatch> match_scaled(const Value* value);

/// Returns the explicit, normalized permutation of a ranked Transpose node.
Integers get_permutation(const Node& node);
Integers invert_permutation(const Integers& permutation);
/// Whether `permutation` preserves the relative order of the axes whose size is not 1.
bool preserves_element_order(const Dims& source, const Integers& permutation);
/// Returns the normalized axes in optional input `input`, or nullopt if they are unknown. If the input is omitted,
/// returns the first n axes, where n is the element count of `implied`.
std::optional<Integers> get_axes_operand(const Node& node, size_t input, const Shape& implied);

/// Evaluates `op`. Returns nullopt if it rejects the operands or exceeds the operation limit, deferring it to run time.
std::optional<std::vector<TensorPtr>> try_compute(const Op& op, std::span<const Operand> operands);

}  // namespace intarsia::passes
