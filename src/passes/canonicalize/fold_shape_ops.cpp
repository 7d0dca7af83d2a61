#include <algorithm>

#include "ops/indexing/gather.h"
#include "ops/shape/reshape.h"
#include "ops/shape/shape.h"
#include "ops/shape/slice.h"
#include "passes/canonicalize/patterns.h"

namespace intarsia::passes {
namespace {

bool is_static_dim(const std::optional<Dim>& dim) { return dim && dim->is_static(); }

bool is_graph_input_dim(const RewriteState& state, const std::optional<Dim>& dim) {
  if (!dim || dim->factor != 1 || dim->symbols.size() != 1) return false;
  const uint32_t value = dim->symbols[0].value;
  return value < state.is_input.size() && state.is_input[value];
}

}  // namespace

Value* fold_shape_values(Rewriter& r, const Node& node) {
  const Value* output = node.outputs[0];
  const SymbolicValues& symbolic_values = r.get_symbolic_values(output);
  if (symbolic_values.empty()) return nullptr;
  if (std::ranges::all_of(symbolic_values, is_static_dim)) {
    Integers numbers;
    for (const auto& dim : symbolic_values) numbers.push_back(dim->factor);
    return r.constant(Tensor::from_int64s(output->type, numbers));
  }

  // A Shape of an intermediate tensor blocks its fusion, and every transformer layer queries the same dimensions.
  const bool is_shape_of_intermediate = node.op.as<ops::ShapeOf>() && node.inputs[0]->producer;
  const bool selects_one_dim = (node.op.as<ops::Gather>() || node.op.as<ops::Slice>()) && symbolic_values.size() == 1;
  const auto is_available = [&](const auto& dim) { return is_static_dim(dim) || is_graph_input_dim(r.state(), dim); };
  if (!(is_shape_of_intermediate || selects_one_dim) || !std::ranges::all_of(symbolic_values, is_available))
    return nullptr;
  Values dim_sizes;
  for (const auto& dim : symbolic_values) {
    dim_sizes.push_back(dim->is_static()
                            ? r.indices({dim->factor})
                            : r.dim_size(&r.graph().values()[dim->symbols[0].value], dim->symbols[0].axis));
  }
  Value* vector = r.cast(r.concat(std::move(dim_sizes)), output->type.dtype);
  return output->type.rank() == 0 ? r.squeeze(vector, {0}) : vector;
}

Value* fold_reshape_target(Rewriter& r, const Node& node) {
  if (!node.op.as<ops::Reshape>() || node.inputs[1]->constant) return nullptr;
  Value* x = node.inputs[0];
  const SymbolicValues& target_values = r.get_symbolic_values(node.inputs[1]);
  const size_t inferred = std::ranges::find(target_values, Dim{-1}) - target_values.begin();
  const auto entries = r.find_constant_reshape_target(
      x, r.dims(node.outputs[0]), inferred < target_values.size() ? std::optional(inferred) : std::nullopt);
  return entries ? r.reshape(x, *entries) : nullptr;
}

}  // namespace intarsia::passes
