#include <cmath>

#include "import/onnx/converter_registry.h"
#include "ops/elementwise/cast.h"

namespace intarsia::onnx {
namespace {

template <UnaryKind Kind>
Values convert_unary(NodeContext& node) {
  return {node.unary(Kind, node.input(0))};
}

/// Legacy broadcasting (before opset 7): aligns the first axis of `b` with `axis` of input 0.
Value* align_to_axis(NodeContext& node, Value* b, int64_t axis) {
  const int64_t rank = require_known_rank(node.input(0));
  Integers trailing;
  for (int64_t i = normalize_axis(axis, rank) + require_known_rank(b); i < rank; ++i) trailing.push_back(i - rank);
  return trailing.empty() ? b : node.unsqueeze(b, trailing);
}

Values emit_binary(NodeContext& node, BinaryKind kind) {
  Value* b = node.input(1);
  if (node.opset() < 7 && node.get_bool("broadcast") && node.has_attribute("axis"))
    b = align_to_axis(node, b, node.get_int("axis"));
  return {node.binary(kind, node.input(0), b)};
}

template <BinaryKind Kind>
Values convert_binary(NodeContext& node) {
  return emit_binary(node, Kind);
}

Value* combine_inputs(NodeContext& node, BinaryKind kind) {
  Value* result = node.input(0);
  for (size_t i = 1; i < node.inputs().size(); ++i) result = node.binary(kind, result, node.input(i));
  return result;
}

template <BinaryKind Kind>
Values convert_variadic(NodeContext& node) {
  return {combine_inputs(node, Kind)};
}

Values convert_mean(NodeContext& node) {
  Value* sum = combine_inputs(node, BinaryKind::add);
  return {node.div(sum, node.scalar_like(sum, static_cast<double>(node.inputs().size())))};
}

Values convert_mod(NodeContext& node) {
  return emit_binary(node, node.get_bool("fmod") ? BinaryKind::fmod : BinaryKind::mod);
}

Values convert_bit_shift(NodeContext& node) {
  INTARSIA_REQUIRE(node.has_attribute("direction"), "attribute direction is missing");
  return emit_binary(node, node.get_enum<BinaryKind>(
                               "direction", {{"LEFT", BinaryKind::shift_left}, {"RIGHT", BinaryKind::shift_right}}));
}

Values convert_prelu(NodeContext& node) {
  Value* x = node.input(0);
  Value* slope = node.input(1);
  const bool is_per_channel = node.opset() < 7 && require_known_rank(slope) == 1 && require_known_rank(x) > 1;
  return {node.binary(BinaryKind::prelu, x, is_per_channel ? align_to_axis(node, slope, 1) : slope)};
}

/// Returns a Clip bound if it is constant and exactly representable as a double, or `default_value` if it is omitted.
std::optional<double> get_constant_bound(const Value* bound, double default_value) {
  if (!bound) return default_value;
  if (!bound->constant) return std::nullopt;
  INTARSIA_REQUIRE(bound->type.element_count() == 1, "min and max must each have one element, got {}",
                   to_string(bound->type));
  const double value = bound->constant->ref().get_double(0);
  const bool exact = is_floating(bound->type.dtype) ? !std::isnan(value) : std::abs(value) < 0x1p53;
  return exact ? std::optional(value) : std::nullopt;
}

Values convert_clip(NodeContext& node) {
  Value* x = node.input(0);
  Value* low = node.optional_input(1);
  Value* high = node.optional_input(2);
  const auto min_value = get_constant_bound(low, node.get_float("min", -INFINITY));
  const auto max_value = get_constant_bound(high, node.get_float("max", INFINITY));
  if (min_value && max_value) return {node.unary(UnaryKind::clip, x, *min_value, *max_value)};
  if (low) x = node.binary(BinaryKind::max, x, node.reshape(low, {}));
  if (high) x = node.binary(BinaryKind::min, x, node.reshape(high, {}));
  return {x};
}

Values emit_activation(NodeContext& node, UnaryKind kind, double alpha, double beta = 0) {
  return {node.unary(kind, node.input(0), alpha, beta)};
}

Values convert_gelu(NodeContext& node) {
  const auto kind =
      node.get_enum<UnaryKind>("approximate", {{"none", UnaryKind::gelu}, {"tanh", UnaryKind::gelu_tanh}});
  return {node.unary(kind, node.input(0))};
}

Values convert_selu(NodeContext& node) {
  return emit_activation(node, UnaryKind::elu, node.get_float("alpha", 1.67326319217681884765625),
                         node.get_float("gamma", 1.05070102214813232421875));
}

Values convert_is_inf(NodeContext& node) {
  return emit_activation(node, UnaryKind::is_inf, node.get_bool("detect_negative", true),
                         node.get_bool("detect_positive", true));
}

/// The attributes saturate and round_mode apply only to float8 types.
Values convert_cast(NodeContext& node, DataType dtype) {
  node.ignore_attribute("saturate");
  node.ignore_attribute("round_mode");
  return {node.cast(node.input(0), dtype)};
}

}  // namespace

OpConverters get_elementwise_converters() {
  using Node = NodeContext&;
  static constexpr OpConverter converters[] = {
      {"Abs", convert_unary<UnaryKind::abs>},
      {"Acos", convert_unary<UnaryKind::acos>},
      {"Acosh", convert_unary<UnaryKind::acosh>},
      {"Add", convert_binary<BinaryKind::add>},
      {"And", convert_binary<BinaryKind::logical_and>},
      {"Asin", convert_unary<UnaryKind::asin>},
      {"Asinh", convert_unary<UnaryKind::asinh>},
      {"Atan", convert_unary<UnaryKind::atan>},
      {"Atanh", convert_unary<UnaryKind::atanh>},
      {"BitCast", [](Node node) { return node.emit_all(ops::BitCast{node.get_dtype("to")}, {node.input(0)}); }},
      {"BitShift", convert_bit_shift},
      {"BitwiseAnd", convert_binary<BinaryKind::bitwise_and>},
      {"BitwiseNot", convert_unary<UnaryKind::bitwise_not>},
      {"BitwiseOr", convert_binary<BinaryKind::bitwise_or>},
      {"BitwiseXor", convert_binary<BinaryKind::bitwise_xor>},
      {"Cast", [](Node node) { return convert_cast(node, node.get_dtype("to")); }},
      {"CastLike", [](Node node) { return convert_cast(node, node.input(1)->type.dtype); }},
      {"Ceil", convert_unary<UnaryKind::ceil>},
      {"Celu", [](Node node) { return emit_activation(node, UnaryKind::celu, node.get_float("alpha", 1)); }},
      {"Clip", convert_clip},
      {"Cos", convert_unary<UnaryKind::cos>},
      {"Cosh", convert_unary<UnaryKind::cosh>},
      {"Div", convert_binary<BinaryKind::div>},
      {"Elu", [](Node node) { return emit_activation(node, UnaryKind::elu, node.get_float("alpha", 1), 1); }},
      {"Equal", convert_binary<BinaryKind::equal>},
      {"Erf", convert_unary<UnaryKind::erf>},
      {"Exp", convert_unary<UnaryKind::exp>},
      {"Floor", convert_unary<UnaryKind::floor>},
      {"Gelu", convert_gelu},
      {"Greater", convert_binary<BinaryKind::greater>},
      {"GreaterOrEqual", convert_binary<BinaryKind::greater_equal>},
      {"HardSigmoid",
       [](Node node) {
         return emit_activation(node, UnaryKind::hard_sigmoid, node.get_float("alpha", 0.2F),
                                node.get_float("beta", 0.5));
       }},
      {"HardSwish", [](Node node) { return emit_activation(node, UnaryKind::hard_swish, 1.0 / 6, 0.5); }},
      {"IsInf", convert_is_inf},
      {"IsNaN", convert_unary<UnaryKind::is_nan>},
      {"LeakyRelu",
       [](Node node) { return emit_activation(node, UnaryKind::leaky_relu, node.get_float("alpha", 0.01F)); }},
      {"Less", convert_binary<BinaryKind::less>},
      {"LessOrEqual", convert_binary<BinaryKind::less_equal>},
      {"Log", convert_unary<UnaryKind::log>},
      {"Max", convert_variadic<BinaryKind::max>},
      {"Mean", convert_mean},
      {"Min", convert_variadic<BinaryKind::min>},
      {"Mish", convert_unary<UnaryKind::mish>},
      {"Mod", convert_mod},
      {"Mul", convert_binary<BinaryKind::mul>},
      {"Neg", convert_unary<UnaryKind::neg>},
      {"Not", convert_unary<UnaryKind::logical_not>},
      {"Or", convert_binary<BinaryKind::logical_or>},
      {"PRelu", convert_prelu},
      {"Pow", convert_binary<BinaryKind::pow>},
      {"Reciprocal", convert_unary<UnaryKind::reciprocal>},
      {"Relu", [](Node node) -> Values { return {node.emit(ops::Unary::relu(), {node.input(0)})}; }},
      {"Round", convert_unary<UnaryKind::round>},
      {"Selu", convert_selu},
      {"Shrink",
       [](Node node) {
         return emit_activation(node, UnaryKind::shrink, node.get_float("lambd", 0.5), node.get_float("bias", 0));
       }},
      {"Sigmoid", convert_unary<UnaryKind::sigmoid>},
      {"Sign", convert_unary<UnaryKind::sign>},
      {"Sin", convert_unary<UnaryKind::sin>},
      {"Sinh", convert_unary<UnaryKind::sinh>},
      {"Softplus", convert_unary<UnaryKind::softplus>},
      {"Softsign", convert_unary<UnaryKind::softsign>},
      {"Sqrt", convert_unary<UnaryKind::sqrt>},
      {"Sub", convert_binary<BinaryKind::sub>},
      {"Sum", convert_variadic<BinaryKind::add>},
      {"Swish", [](Node node) { return emit_activation(node, UnaryKind::silu, node.get_float("alpha", 1)); }},
      {"Tan", convert_unary<UnaryKind::tan>},
      {"Tanh", convert_unary<UnaryKind::tanh>},
      {"ThresholdedRelu",
       [](Node node) { return emit_activation(node, UnaryKind::thresholded_relu, node.get_float("alpha", 1)); }},
      {"Where", [](Node node) -> Values { return {node.where(node.input(0), node.input(1), node.input(2))}; }},
      {"Xor", convert_binary<BinaryKind::logical_xor>},
  };
  return converters;
}

}  // namespace intarsia::onnx
