#include "import/tflite/converter_registry.h"
#include "ops/elementwise/cast.h"
#include "ops/nn/softmax.h"

namespace intarsia::tflite {
namespace {

Values emit_unary(NodeContext& node, UnaryKind kind, double alpha = 0, double beta = 0) {
  return {node.unary(kind, node.dequantized_input(0), alpha, beta)};
}

template <UnaryKind Kind>
Values convert_unary(NodeContext& node) {
  return emit_unary(node, Kind);
}

template <schema::Activation Activation>
Values convert_activation(NodeContext& node) {
  return {node.apply_activation(node.dequantized_input(0), Activation)};
}

template <BinaryKind Kind>
Values convert_binary(NodeContext& node) {
  return {node.emit(ops::Binary{Kind}, {node.dequantized_input(0), node.dequantized_input(1)})};
}

template <BinaryKind Kind, typename Options>
Values convert_binary_with_activation(NodeContext& node) {
  return {node.apply_activation(convert_binary<Kind>(node)[0], node.options<Options>().activation())};
}

Values emit_square(NodeContext& node, Value* x) { return {node.mul(x, x)}; }

Values convert_add_n(NodeContext& node) {
  Value* sum = node.dequantized_input(0);
  for (size_t i = 1; i < node.input_count(); ++i) sum = node.add(sum, node.dequantized_input(i));
  return {sum};
}

Values convert_bitcast(NodeContext& node) {
  const DataType to = node.output_type(0).dtype;
  if (size_of(to) != size_of(node.input(0)->type.dtype))
    fail(ErrorCode::unsupported, "BITCAST requires equal element sizes, got {} and {}",
         size_of(node.input(0)->type.dtype), size_of(to));
  return {node.emit(ops::BitCast{to}, {node.input(0)})};
}

Values convert_gelu(NodeContext& node) {
  return emit_unary(node, node.options<schema::GeluOptions>().approximate() ? UnaryKind::gelu_tanh : UnaryKind::gelu);
}

Values convert_softmax(NodeContext& node) {
  const float beta = node.options<schema::SoftmaxOptions>().beta();
  Value* x = node.dequantized_input(0);
  return {node.emit(ops::Softmax{}, {beta == 1 ? x : node.mul(x, node.scalar_like(x, beta))})};
}

/// In SELECT, a rank-1 condition selects whole slices along axis 0.
template <bool SelectsSlices>
Values convert_select(NodeContext& node) {
  Value* condition = node.input(0);
  const Values choices{node.requantize_input(1), node.requantize_input(2)};
  if (SelectsSlices && require_known_rank(condition) == 1) {
    while (require_known_rank(condition) < require_known_rank(choices[0])) condition = node.unsqueeze(condition, {-1});
  }
  return {node.where(condition, choices[0], choices[1])};
}

/// The bucket index is the number of boundaries that are less than or equal to the element.
Values convert_bucketize(NodeContext& node) {
  const auto boundary_values = to_vector<double>(node.options<schema::BucketizeOptions>().boundaries());
  Value* boundaries =
      node.constant(Tensor::from_doubles({DataType::float64, {std::ssize(boundary_values)}}, boundary_values));
  Value* x = node.unsqueeze(node.cast(node.input(0), DataType::float64), {-1});
  Value* is_at_or_above = node.cast(node.binary(BinaryKind::greater_equal, x, boundaries), DataType::int32);
  return {node.reduce(ReduceKind::sum, is_at_or_above, {-1}, false)};
}

}  // namespace

OpConverters get_elementwise_converters() {
  using Node = NodeContext&;
  using schema::Activation;
  // For operators that consist only of the input and output type conversions.
  constexpr auto forward_input = [](Node node) -> Values { return {node.input(0)}; };
  constexpr auto forward_dequantized_input = [](Node node) -> Values { return {node.dequantized_input(0)}; };
  static constexpr OpConverter converters[] = {
      {"ABS", convert_unary<UnaryKind::abs>},
      {"ADD", convert_binary_with_activation<BinaryKind::add, schema::AddOptions>},
      {"ADD_N", convert_add_n},
      {"ATAN2", convert_binary<BinaryKind::atan2>},
      {"BITCAST", convert_bitcast, "Input and output element sizes must be equal"},
      {"BITWISE_XOR", convert_binary<BinaryKind::bitwise_xor>},
      {"BUCKETIZE", convert_bucketize},
      {"CEIL", convert_unary<UnaryKind::ceil>},
      {"COS", convert_unary<UnaryKind::cos>},
      {"DENSIFY", forward_input},
      {"DEQUANTIZE", forward_dequantized_input},
      {"DIV", convert_binary_with_activation<BinaryKind::div, schema::DivOptions>},
      {"ELU", [](Node node) { return emit_unary(node, UnaryKind::elu, 1, 1); }},
      {"EQUAL", convert_binary<BinaryKind::equal>},
      {"EXP", convert_unary<UnaryKind::exp>},
      {"FLOOR", convert_unary<UnaryKind::floor>},
      {"FLOOR_DIV", convert_binary<BinaryKind::floor_div>},
      {"FLOOR_MOD", convert_binary<BinaryKind::mod>},
      {"GELU", convert_gelu},
      {"GREATER", convert_binary<BinaryKind::greater>},
      {"GREATER_EQUAL", convert_binary<BinaryKind::greater_equal>},
      {"HARD_SWISH", [](Node node) { return emit_unary(node, UnaryKind::hard_swish, 1.0 / 6, 0.5); }},
      {"LEAKY_RELU",
       [](Node node) {
         return emit_unary(node, UnaryKind::leaky_relu, node.options<schema::LeakyReluOptions>().alpha());
       }},
      {"LESS", convert_binary<BinaryKind::less>},
      {"LESS_EQUAL", convert_binary<BinaryKind::less_equal>},
      {"LOG", convert_unary<UnaryKind::log>},
      {"LOGICAL_AND", convert_binary<BinaryKind::logical_and>},
      {"LOGICAL_NOT", convert_unary<UnaryKind::logical_not>},
      {"LOGICAL_OR", convert_binary<BinaryKind::logical_or>},
      {"LOGISTIC", convert_unary<UnaryKind::sigmoid>},
      {"LOG_SOFTMAX",
       [](Node node) -> Values { return {node.emit(ops::Softmax{.log = true}, {node.dequantized_input(0)})}; }},
      {"MAXIMUM", convert_binary<BinaryKind::max>},
      {"MINIMUM", convert_binary<BinaryKind::min>},
      {"MUL", convert_binary_with_activation<BinaryKind::mul, schema::MulOptions>},
      {"NEG", convert_unary<UnaryKind::neg>},
      {"NOT_EQUAL",
       [](Node node) -> Values {
         return {node.unary(UnaryKind::logical_not, convert_binary<BinaryKind::equal>(node)[0])};
       }},
      {"POW", convert_binary<BinaryKind::pow>},
      {"PRELU", convert_binary<BinaryKind::prelu>},
      {"QUANTIZE", forward_dequantized_input},
      {"RELU", convert_activation<Activation::RELU>},
      {"RELU6", convert_activation<Activation::RELU6>},
      {"RELU_0_TO_1", [](Node node) { return emit_unary(node, UnaryKind::clip, 0, 1); }},
      {"RELU_N1_TO_1", convert_activation<Activation::RELU_N1_TO_1>},
      {"RIGHT_SHIFT", convert_binary<BinaryKind::shift_right>},
      {"ROUND", convert_unary<UnaryKind::round>},
      {"RSQRT", convert_unary<UnaryKind::rsqrt>},
      {"SELECT", convert_select<true>},
      {"SELECT_V2", convert_select<false>},
      {"SIGN", convert_unary<UnaryKind::sign>},
      {"SIN", convert_unary<UnaryKind::sin>},
      {"SOFTMAX", convert_softmax},
      {"SQRT", convert_unary<UnaryKind::sqrt>},
      {"SQUARE", [](Node node) { return emit_square(node, node.dequantized_input(0)); }},
      {"SQUARED_DIFFERENCE", [](Node node) { return emit_square(node, convert_binary<BinaryKind::sub>(node)[0]); }},
      {"SUB", convert_binary_with_activation<BinaryKind::sub, schema::SubOptions>},
      {"TANH", convert_unary<UnaryKind::tanh>},
  };
  return converters;
}

}  // namespace intarsia::tflite
