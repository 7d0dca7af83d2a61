#include <algorithm>

#include "base/checked_math.h"
#include "ops/indexing/gather.h"
#include "ops/linalg/matmul.h"
#include "ops/quantization/quantized.h"
#include "passes/canonicalize/patterns.h"

namespace intarsia::passes {
namespace {

/// A folded result may have this size, or `max_expansion` times its inputs' size, as when int8 weights become float32.
constexpr size_t always_foldable_bytes = size_t{1} << 20;
constexpr size_t max_expansion = 4;
constexpr int64_t max_folded_empty_size = int64_t{1} << 16;
/// The reference Conv and MatMul kernels are slow, so larger ones are left to a backend.
constexpr double max_folded_matmul_cost = 0x1p52;

/// An empty tensor needs no memory, but a reference kernel may iterate over its other axes. Run-time limits bound
/// those.
bool is_empty_with_large_dims(const Value* value) {
  if (!value || !value->type.is_static() || value->type.element_count() > 0) return false;
  return checked_positive_product(value->type.shape) > max_folded_empty_size;
}

bool reserve_folding_bytes(RewriteState& state, size_t added_bytes) {
  if (added_bytes > state.folding_budget || !state.limit_tracker.try_add_constants(added_bytes)) return false;
  state.folding_budget -= added_bytes;
  return true;
}

/// Reserves the bytes that folding would add, or returns false. A data-dependent size is reserved once it is known.
bool fits_folding_budget(RewriteState& state, const Node& node) {
  if (node.op.has_dynamic_shape()) return true;
  size_t input_bytes = 0;
  size_t freed_bytes = 0;
  size_t output_bytes = 0;
  for (const Value* input : node.inputs) {
    if (!input) continue;
    input_bytes += input->type.byte_size();
    if (input->get_single_user()) freed_bytes += input->type.byte_size();
  }
  for (const Value* output : node.outputs) {
    if (!output->type.is_static()) return false;
    output_bytes += std::min(output->type.byte_size(), SIZE_MAX / node.outputs.size());
  }
  // For matrices, the product of the three element counts is (M * N * K)^2.
  const auto size = [](const Value* value) { return static_cast<double>(value->type.element_count()); };
  const bool is_conv_or_matmul = ops::Quantized{unwrap_quantized(node.op)}.has_weights();
  if (is_conv_or_matmul &&
      size(node.inputs[0]) * size(node.inputs[1]) * size(node.outputs[0]) > max_folded_matmul_cost) {
    return false;
  }
  return output_bytes <= std::max(always_foldable_bytes, max_expansion * input_bytes) &&
         reserve_folding_bytes(state, output_bytes - std::min(output_bytes, freed_bytes));
}

bool can_use_quantized_weights(const Node* user) {
  return ops::Quantized{user->op}.has_weights() || user->op.as<ops::Gather>() || user->op.as<ops::Transpose>() ||
         is_reshape(user);
}

/// Whether a Transpose preserves the memory order, as when a 1x1 filter is converted between two formats' layouts.
bool is_order_preserving_transpose(const Node& node) {
  if (!node.op.as<ops::Transpose>()) return false;
  return node.op.view(Inputs(node.operands()), Layout::make_dense(node.inputs[0]->type.shape), 0).is_dense();
}

}  // namespace

Value* fold_constants(Rewriter& r, const Node& node) {
  if (!std::ranges::all_of(node.inputs, is_absent_or_constant) || !node.op.can_evaluate() || node.op.is_random()) {
    return nullptr;
  }
  if (std::ranges::any_of(node.inputs, is_empty_with_large_dims) ||
      std::ranges::any_of(node.outputs, is_empty_with_large_dims))
    return nullptr;
  if (is_reshape(&node) || node.op.as<ops::SetQuantization>() || is_order_preserving_transpose(node)) {
    return r.constant(node.inputs[0]->constant->reinterpret_as(node.outputs[0]->type));
  }
  if (!fits_folding_budget(r.state(), node)) return nullptr;
  const auto results = try_compute(node.op, node.operands());
  if (!results) return nullptr;
  for (const TensorPtr& result : *results) {
    if (node.op.has_dynamic_shape() && !reserve_folding_bytes(r.state(), result->type().byte_size())) return nullptr;
  }
  Values constants;
  for (const TensorPtr& result : *results) constants.push_back(r.constant(result));
  return r.replace_outputs(constants);
}

Value* fold_constants_except_weights(Rewriter& r, const Node& node) {
  const Value* output = node.outputs[0];
  if (node.op.as<ops::Dequantize>() && std::ranges::any_of(output->users, can_use_quantized_weights)) return nullptr;
  const auto uses_as_matmul_rhs = [&](const Node* user) {
    return user->op.as<ops::MatMul>() && user->inputs[1] == output;
  };
  const bool is_matrix_transpose = node.op.as<ops::Transpose>() && output->type.rank() == 2;
  return is_matrix_transpose && std::ranges::all_of(output->users, uses_as_matmul_rhs) ? nullptr
                                                                                       : fold_constants(r, node);
}

}  // namespace intarsia::passes
