#include "passes/analysis/symbolic_shapes.h"

#include "passes/pattern_match.h"

namespace intarsia::passes {
namespace {

constexpr int64_t max_shape_vector_length = 16;
/// Bounds the symbol count, which repeated squaring of a dimension would grow exponentially.
constexpr size_t max_symbols = 8;

bool can_hold_shape_values(const TensorType& type) {
  return !is_floating(type.dtype) && type.is_static() && type.rank() <= 1 &&
         type.element_count() <= max_shape_vector_length;
}

void reset_oversized_dims(std::vector<std::optional<Dim>>& dims) {
  for (std::optional<Dim>& dim : dims) {
    if (dim && dim->symbols.size() > max_symbols) dim.reset();
  }
}

}  // namespace

SymbolicShapes::SymbolicShapeInfo& SymbolicShapes::get_info(const Value* value) {
  if (value->id >= info_.size()) info_.resize(value->id + 1);
  return info_[value->id];
}

void SymbolicShapes::update(const Node& node) {
  for (const Value* output : node.outputs) {
    get_info(output) = {};
    if (!output->type.is_static()) dims(output);
    if (can_hold_shape_values(output->type)) get_symbolic_values(output);
  }
}

const Dims& SymbolicShapes::dims(const Value* value) {
  std::optional<Dims>& cached = get_info(value).dims;
  if (cached) return *cached;
  const Shape& shape = value->type.shape;
  std::vector<std::optional<Dim>> inferred;
  if (!value->type.is_static() && value->producer && is_ranked(*value->producer)) {
    inferred = infer_dims(*value->producer, *this);
    reset_oversized_dims(inferred);
  }
  inferred.resize(shape.size());
  Dims result;
  result.reserve(shape.size());
  for (uint32_t axis = 0; axis < shape.size(); ++axis) {
    result.push_back(shape[axis] != free_dim ? Dim{shape[axis]} : inferred[axis].value_or(Dim{1, {{value->id, axis}}}));
  }
  return cached.emplace(std::move(result));
}

const SymbolicValues& SymbolicShapes::get_symbolic_values(const Value* value) {
  std::optional<SymbolicValues>& cached = get_info(value).symbolic_values;
  if (cached) return *cached;
  SymbolicValues result;
  if (can_hold_shape_values(value->type)) {
    if (value->constant) {
      for (const int64_t number : value->constant->ref().to_int64s()) result.emplace_back(Dim{number});
    } else if (const Node* node = value->producer; node && node->outputs.size() == 1 && is_ranked(*node)) {
      result = infer_symbolic_values(*node, *this);
      reset_oversized_dims(result);
    }
    result.resize(value->type.element_count());
  }
  return cached.emplace(std::move(result));
}

}  // namespace intarsia::passes
