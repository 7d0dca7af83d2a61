#include "import/tflite/node_context.h"

#include <algorithm>

#include "ops/quantization/quantize.h"

namespace intarsia::tflite {

NodeContext::NodeContext(GraphScope& scope, const schema::Operator& op, std::string name)
    : OpBuilder(scope.target().graph, std::move(name)), scope_(scope), op_(op), inputs_(to_vector(op.inputs())) {}

const void* NodeContext::get_empty_table() {
  // A vtable with no fields for a 4-byte table, followed by that table: the offset back to its vtable.
  alignas(4) static constexpr uint8_t bytes[] = {4, 0, 4, 0, 4, 0, 0, 0};
  return &bytes[4];
}

int64_t NodeContext::input_index(size_t index) const {
  INTARSIA_REQUIRE(has_input(index), "input {} is missing", index);
  return inputs_[index];
}

Value* NodeContext::int64_vector_input(size_t index) {
  Value* values = int64_input(index);
  return values->type.rank() == 1 ? values : reshape(values, {-1});
}

Value* NodeContext::dequantize_bias(size_t index, size_t x_index, size_t weights_index) {
  if (!has_input(index)) return nullptr;
  Value* bias = input(index);
  if (bias->type.rank() != 1) bias = reshape(bias, {-1});
  const auto& x_quantization = input(x_index)->type.quantization;
  const auto& weights_quantization = input(weights_index)->type.quantization;
  if (!is_integer(bias->type.dtype) || !x_quantization || !weights_quantization) return dequantize(bias);
  auto bias_quantization = std::make_shared<Quantization>(Quantization{weights_quantization->scales});
  for (float& scale : bias_quantization->scales) scale *= x_quantization->scales[0];
  bias_quantization->zero_points.resize(bias_quantization->scales.size());
  if (!bias->constant) return dequantize(emit(ops::SetQuantization{bias_quantization}, {bias}));
  return dequantize(constant(
      bias->constant->reinterpret_as(ops::QuantizedType{bias->type.dtype, bias_quantization}.apply_to(bias->type))));
}

Integers NodeContext::require_constant_ints(size_t index, std::string_view input_name) const {
  const Value* value = input(index);
  if (!value->constant) fail(ErrorCode::unsupported, "non-constant {} is not supported", input_name);
  return value->constant->ref().to_int64s();
}

int64_t NodeContext::require_constant_int(size_t index, std::string_view input_name) const {
  const Integers values = require_constant_ints(index, input_name);
  INTARSIA_REQUIRE(values.size() == 1, "input {} must have one element, got {}", input_name, values.size());
  return values[0];
}

int64_t NodeContext::output_index(size_t index) const {
  INTARSIA_REQUIRE(index < output_count(), "output {} is missing", index);
  return op_.outputs()->Get(index);
}

Value* NodeContext::dequantize(Value* x) { return x->type.quantization ? emit_unfolded(ops::Dequantize{}, {x})[0] : x; }

Value* NodeContext::convert_to_type(Value* x, const TensorType& type) {
  const ops::QuantizedType target_type = ops::QuantizedType::from_type(type);
  if (is_floating(x->type.dtype) && target_type.quantization) return emit(ops::Quantize{target_type}, {x});
  x = cast(x, type.dtype);
  return ops::QuantizedType::from_type(x->type) == target_type
             ? x
             : emit(ops::SetQuantization{target_type.quantization}, {x});
}

Value* NodeContext::requantize_input(size_t index) {
  const TensorType output = output_type(0);
  Value* x = input(index);
  const bool needs_requantization =
      output.quantization && ops::QuantizedType::from_type(x->type) != ops::QuantizedType::from_type(output);
  return needs_requantization ? convert_to_type(dequantize(x), output) : x;
}

void NodeContext::assign_variable(size_t index, Value* next) {
  const TensorType& type = input(index)->type;
  if (next->type.shape != type.shape) next = reshape_to(next, indices(type.shape));
  scope_.assign_variable(input_index(index), convert_to_type(next, type));
}

Value* NodeContext::apply_activation(Value* x, schema::Activation activation) {
  const auto function = to_unary_op(activation);
  return function ? emit(*function, {x}) : x;
}

Value* NodeContext::reshape_from_parts(Value* x, const Values& parts) {
  Integers shape;
  for (const Value* part : parts) {
    const Integers dims = part->constant ? part->constant->ref().to_int64s() : Integers(part->type.element_count(), -1);
    shape.insert(shape.end(), dims.begin(), dims.end());
  }
  const bool inferable = std::ranges::count(shape, -1) <= 1 && !std::ranges::contains(shape, 0);
  return inferable ? reshape(x, shape) : reshape_to(x, concat(parts));
}

std::optional<ops::Unary> to_unary_op(schema::Activation activation) {
  switch (activation) {
    case schema::Activation::NONE: return std::nullopt;
    case schema::Activation::RELU: return ops::Unary::relu();
    case schema::Activation::RELU_N1_TO_1: return ops::Unary{UnaryKind::clip, -1, 1};
    case schema::Activation::RELU6: return ops::Unary{UnaryKind::clip, 0, 6};
    case schema::Activation::TANH: return ops::Unary{UnaryKind::tanh};
    default: fail(ErrorCode::unsupported, "fused activation {} is not supported", static_cast<int>(activation));
  }
}

}  // namespace intarsia::tflite
