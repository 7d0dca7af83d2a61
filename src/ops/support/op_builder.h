#pragma once

#include "ir/graph.h"
#include "ops/elementwise/binary.h"
#include "ops/elementwise/unary.h"
#include "ops/reduction/reduce.h"

namespace intarsia::ops {

using Values = std::vector<Value*>;
using Integers = std::vector<int64_t>;

/// Emits operators into a graph, for importers and decompositions. An operator on small constants is folded eagerly, so
/// shape arithmetic adds no nodes and downstream ranks stay known. Every helper supports dynamic dimensions.
///
/// The evaluation order of function arguments is unspecified, so if two arguments of one call emit nodes, the node
/// order depends on the compiler. Braced lists are evaluated left to right.
class OpBuilder {
 public:
  /// Every node is named `name` and inserted before `before`, or appended if that is null.
  explicit OpBuilder(Graph& graph, std::string name = {}, const Node* before = nullptr)
      : graph_(&graph), name_(std::move(name)), before_(before) {}

  Graph& graph() const { return *graph_; }

  /// `emit` returns the operator's first output, and `emit_all` all outputs.
  Value* emit(Op op, Values inputs) { return emit_all(std::move(op), std::move(inputs))[0]; }
  Values emit_all(Op op, Values inputs);
  /// Never folds, for operators that a pass must match even when their inputs are constant.
  Values emit_unfolded(Op op, Values inputs);

  Value* constant(TensorPtr tensor) { return graph_->add_constant(std::move(tensor)); }
  Value* scalar(DataType dtype, double value) { return constant(Tensor::make_scalar(dtype, value)); }
  /// A scalar constant of x's dtype.
  Value* scalar_like(const Value* x, double value) { return scalar(x->type.dtype, value); }
  /// An int64 scalar, and an int64 vector.
  Value* index(int64_t value);
  Value* indices(const Integers& values) { return constant(Tensor::make_index_vector(values)); }

  Value* unary(UnaryKind kind, Value* x, double alpha = 0, double beta = 0);
  Value* binary(BinaryKind kind, Value* a, Value* b);
  Value* add(Value* a, Value* b) { return binary(BinaryKind::add, a, b); }
  Value* sub(Value* a, Value* b) { return binary(BinaryKind::sub, a, b); }
  Value* mul(Value* a, Value* b) { return binary(BinaryKind::mul, a, b); }
  Value* div(Value* a, Value* b) { return binary(BinaryKind::div, a, b); }
  Value* where(Value* condition, Value* a, Value* b);
  /// Returns `x` if its dtype is already `to`.
  Value* cast(Value* x, DataType to);
  /// Empty `axes` reduces all axes.
  Value* reduce(ReduceKind kind, Value* x, const Integers& axes, bool keep_dims);

  /// The dimensions of x in axes [start, end), as an int64 vector. It is a constant if they are static.
  Value* shape_of(Value* x, int64_t start = 0, int64_t end = INT64_MAX);
  /// The size of `axis`, as a one-element int64 vector that can be passed to `concat`.
  Value* dim_size(Value* x, int64_t axis);

  /// In `reshape`, 0 copies x's dimension at that axis and -1 is inferred. In `reshape_to`, 0 is a literal zero.
  Value* reshape(Value* x, const Integers& shape);
  Value* reshape_to(Value* x, Value* shape);
  Value* squeeze(Value* x, const Integers& axes);
  Value* unsqueeze(Value* x, const Integers& axes);
  /// Returns `x` if `permutation` is the identity.
  Value* transpose(Value* x, Integers permutation);
  /// Moves axis `from` to index `to`. Requires a known rank.
  Value* move_axis(Value* x, int64_t from, int64_t to);
  Value* slice(Value* x, int64_t axis, int64_t start, int64_t end, int64_t step = 1);
  Value* reverse(Value* x, int64_t axis) { return slice(x, axis, -1, INT64_MIN, -1); }
  /// Splits x into `count` equal chunks.
  Values split(Value* x, int64_t axis, int64_t count);
  Value* concat(Values parts, int64_t axis = 0);
  Value* gather(Value* x, Value* gather_indices, int64_t axis = 0);
  Value* expand(Value* x, Value* shape);
  /// A tensor filled with `value`.
  Value* full(Value* shape, DataType dtype, double value) { return expand(scalar(dtype, value), shape); }
  /// The int64 vector 0, 1, ... count - 1. `count` has one element.
  Value* iota(Value* count);

 private:
  Graph* graph_;
  std::string name_;
  const Node* before_;
};

/// Returns x's rank. Throws ErrorCode::unsupported if it is not known yet.
int64_t require_known_rank(const Value* x);

}  // namespace intarsia::ops
