#include <algorithm>
#include <numeric>

#include "ops/elementwise/cast.h"
#include "ops/elementwise/where.h"
#include "ops/indexing/gather.h"
#include "ops/shape/concat.h"
#include "ops/shape/shape.h"
#include "passes/analysis/symbolic_shapes.h"
#include "passes/pattern_match.h"

namespace intarsia::passes {
namespace {

bool fits_int32(const std::optional<Dim>& dim) { return dim && dim->factor >= INT32_MIN && dim->factor <= INT32_MAX; }

bool is_shape_dtype(DataType dtype) { return dtype == DataType::int32 || dtype == DataType::int64; }

/// For an operator that only selects elements of input 0: evaluates it on their flat indices to find which.
SymbolicValues select_symbolic_values(const Node& node, const SymbolicValues& x) {
  if (x.empty() || !std::all_of(node.inputs.begin() + 1, node.inputs.end(), is_absent_or_constant)) return {};
  Integers flat_indices(x.size());
  std::iota(flat_indices.begin(), flat_indices.end(), 0);
  const TensorPtr source = Tensor::from_int64s({DataType::int64, node.inputs[0]->type.shape}, flat_indices);
  std::vector<Operand> operands = node.operands();
  operands[0] = {&source->type(), source->ref().data()};
  SymbolicValues result;
  if (const auto selected = try_compute(node.op, operands)) {
    for (const int64_t index : (*selected)[0]->ref().to_int64s()) result.push_back(x[index]);
  }
  return result;
}

std::optional<Dim> fold_symbolic_binary(BinaryKind kind, const std::optional<Dim>& a, const std::optional<Dim>& b) {
  if (!fits_int32(a) || !fits_int32(b)) return std::nullopt;
  std::optional<Dim> result;
  if (kind == BinaryKind::mul) result = *a * *b;
  if (kind == BinaryKind::div || kind == BinaryKind::floor_div) result = divide_exact(*a, *b);
  if (kind == BinaryKind::equal) {
    if (a == b || (a->is_static() && b->is_static())) result = Dim{a == b};
    if (a->factor > 0 && b->is_static() && b->factor < 0) result = Dim{0};
  }
  return fits_int32(result) ? result : std::nullopt;
}

}  // namespace

SymbolicValues infer_symbolic_values(const Node& node, SymbolicShapes& shapes) {
  const TensorType& type = node.outputs[0]->type;
  const int64_t count = type.element_count();
  const auto element = [&](size_t input, int64_t index) -> std::optional<Dim> {
    const SymbolicValues& symbolic_values = shapes.get_symbolic_values(node.inputs[input]);
    if (symbolic_values.empty()) return std::nullopt;
    return symbolic_values[symbolic_values.size() == 1 ? 0 : index];
  };
  SymbolicValues result;
  if (const auto* shape_op = node.op.as<ops::ShapeOf>()) {
    const Dims& dims = shapes.dims(node.inputs[0]);
    const int64_t rank = std::ssize(dims);
    const int64_t start = std::clamp<int64_t>(shape_op->start < 0 ? shape_op->start + rank : shape_op->start, 0, rank);
    result.assign(dims.begin() + start, dims.begin() + start + count);
  } else if (node.op.as<ops::Concat>()) {
    for (const Value* input : node.inputs) {
      const SymbolicValues& part = shapes.get_symbolic_values(input);
      result.insert(result.end(), part.begin(), part.end());
    }
  } else if (node.op.is_view() || node.op.as<ops::Gather>()) {
    result = select_symbolic_values(node, shapes.get_symbolic_values(node.inputs[0]));
  } else if (node.op.as<ops::Cast>() && is_shape_dtype(type.dtype) && is_shape_dtype(node.inputs[0]->type.dtype)) {
    for (int64_t i = 0; i < count; ++i) result.push_back(fits_int32(element(0, i)) ? element(0, i) : std::nullopt);
  } else if (const auto* binary = node.op.as<ops::Binary>(); binary && is_shape_dtype(node.inputs[0]->type.dtype)) {
    for (int64_t i = 0; i < count; ++i)
      result.push_back(fold_symbolic_binary(binary->kind, element(0, i), element(1, i)));
  } else if (node.op.as<ops::Where>()) {
    for (int64_t i = 0; i < count; ++i) {
      const std::optional<Dim> condition = element(0, i);
      result.push_back(condition ? element(condition->is(0) ? 2 : 1, i) : std::nullopt);
    }
  }
  return result;
}

}  // namespace intarsia::passes
