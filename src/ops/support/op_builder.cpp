#include "ops/support/op_builder.h"

#include <algorithm>
#include <numeric>

#include "base/checked_math.h"
#include "base/error.h"
#include "ir/shapes.h"
#include "ops/elementwise/cast.h"
#include "ops/elementwise/where.h"
#include "ops/generator/range.h"
#include "ops/indexing/gather.h"
#include "ops/shape/concat.h"
#include "ops/shape/expand.h"
#include "ops/shape/reshape.h"
#include "ops/shape/shape.h"
#include "ops/shape/slice.h"
#include "ops/shape/transpose.h"

namespace intarsia::ops {
namespace {

/// Sufficient for shape arithmetic. Weights are left to the passes, which decide when folding is profitable.
constexpr int64_t max_eager_fold_elements = 256;

bool can_fold_eagerly(const TensorType& type) {
  return type.is_static() && checked_positive_product(type.shape) <= max_eager_fold_elements;
}

/// Returns the operator's results if they are cheap to compute, else an empty vector. Errors are deferred until the
/// node is added or executed, because it may be in a branch that is never taken.
std::vector<TensorPtr> try_fold_eagerly(const Op& op, const Values& values) {
  if (!op.can_evaluate() || op.is_random() || op.has_dynamic_shape()) return {};
  if (std::ranges::any_of(values, [](const Value* value) { return value && !value->constant; })) return {};
  std::vector<Operand> operands;
  for (const Value* value : values) {
    if (value && !can_fold_eagerly(value->type)) return {};
    operands.push_back(value ? value->operand() : Operand{});
  }
  try {
    if (!std::ranges::all_of(op.infer(Inputs(operands)), can_fold_eagerly)) return {};
    return op.compute(Inputs(operands));
  } catch (const Error&) {
    return {};
  }
}

}  // namespace

Values OpBuilder::emit_all(Op op, Values inputs) {
  Values outputs;
  for (TensorPtr& result : try_fold_eagerly(op, inputs)) outputs.push_back(constant(std::move(result)));
  return outputs.empty() ? emit_unfolded(std::move(op), std::move(inputs)) : outputs;
}

Values OpBuilder::emit_unfolded(Op op, Values inputs) {
  return graph_->add_node(std::move(op), std::move(inputs), name_, before_).outputs;
}

Value* OpBuilder::index(int64_t value) { return constant(Tensor::from_int64s({DataType::int64}, {&value, 1})); }

Value* OpBuilder::unary(UnaryKind kind, Value* x, double alpha, double beta) {
  return emit(Unary{kind, alpha, beta}, {x});
}

Value* OpBuilder::binary(BinaryKind kind, Value* a, Value* b) { return emit(Binary{kind}, {a, b}); }

Value* OpBuilder::where(Value* condition, Value* a, Value* b) { return emit(Where{}, {condition, a, b}); }

Value* OpBuilder::cast(Value* x, DataType to) { return x->type.dtype == to ? x : emit(Cast{to}, {x}); }

Value* OpBuilder::reduce(ReduceKind kind, Value* x, const Integers& axes, bool keep_dims) {
  return emit(Reduce{kind, keep_dims}, {x, indices(axes)});
}

Value* OpBuilder::shape_of(Value* x, int64_t start, int64_t end) {
  const ShapeOf op{start, end};
  const auto dims = op.select(x->type.shape);
  if (!x->type.has_rank || std::ranges::contains(dims, free_dim)) return emit(op, {x});
  return indices({dims.begin(), dims.end()});
}

Value* OpBuilder::dim_size(Value* x, int64_t axis) {
  return shape_of(x, axis, axis == -1 ? INT64_MAX : checked_add(axis, 1));
}

Value* OpBuilder::reshape(Value* x, const Integers& shape) { return emit(Reshape{}, {x, indices(shape)}); }

Value* OpBuilder::reshape_to(Value* x, Value* shape) { return emit(Reshape{.allow_zero = true}, {x, shape}); }

Value* OpBuilder::squeeze(Value* x, const Integers& axes) {
  return axes.empty() ? x : emit(Squeeze{}, {x, indices(axes)});
}

Value* OpBuilder::unsqueeze(Value* x, const Integers& axes) {
  return axes.empty() ? x : emit(Unsqueeze{}, {x, indices(axes)});
}

Value* OpBuilder::transpose(Value* x, Integers permutation) {
  bool is_identity = x->type.has_rank && std::ssize(permutation) == x->type.rank();
  for (int64_t axis = 0; is_identity && axis < x->type.rank(); ++axis) is_identity = permutation[axis] == axis;
  return is_identity ? x : emit(Transpose{std::move(permutation)}, {x});
}

Value* OpBuilder::move_axis(Value* x, int64_t from, int64_t to) {
  if (from == to) return x;
  const int64_t rank = require_known_rank(x);
  from = normalize_axis(from, rank);
  to = normalize_axis(to, rank);
  Integers permutation(rank);
  std::ranges::iota(permutation, 0);
  permutation.erase(permutation.begin() + from);
  permutation.insert(permutation.begin() + to, from);
  return transpose(x, std::move(permutation));
}

Value* OpBuilder::slice(Value* x, int64_t axis, int64_t start, int64_t end, int64_t step) {
  return emit(Slice{}, {x, indices({start}), indices({end}), indices({axis}), indices({step})});
}

Values OpBuilder::split(Value* x, int64_t axis, int64_t count) { return emit_all(Split{axis, count}, {x}); }

Value* OpBuilder::concat(Values parts, int64_t axis) {
  return parts.size() == 1 && parts[0] ? parts[0] : emit(Concat{axis}, std::move(parts));
}

Value* OpBuilder::gather(Value* x, Value* gather_indices, int64_t axis) {
  return emit(Gather{axis}, {x, gather_indices});
}

Value* OpBuilder::expand(Value* x, Value* shape) { return emit(Expand{}, {x, shape}); }

Value* OpBuilder::iota(Value* count) { return emit(Range{}, {index(0), cast(count, DataType::int64), index(1)}); }

int64_t require_known_rank(const Value* x) {
  if (!x->type.has_rank) {
    fail(ErrorCode::unsupported, "the rank of \"{}\" must be known at load time; specify the model's input shapes",
         x->name);
  }
  return x->type.rank();
}

}  // namespace intarsia::ops
