#include "base/checked_math.h"
#include "import/onnx/converter_registry.h"
#include "import/onnx/converters/quantization.h"
#include "ops/linalg/matmul.h"
#include "ops/support/subbyte_unpack.h"

// Quantized contrib operators that onnxruntime's quantization tools emit.
namespace intarsia::onnx {
namespace {

/// Dequantizes input `first`. Its scale and zero point are the next two inputs.
Value* dequantize_input(NodeContext& node, size_t first, int64_t axis = 1) {
  return dequantize(node, node.input(first), QuantizationInputs::from_inputs(node, first + 1, axis));
}

/// Quantizes `y` with the scale at input `first` and the zero point after it, to the type of input `dtype_input`.
Values quantize_output(NodeContext& node, Value* y, size_t first, size_t dtype_input = 0) {
  return {quantize(node, y, QuantizationInputs::from_inputs(node, first), node.input(dtype_input)->type.dtype)};
}

/// Returns the op type without its prefix: "Add" for QLinearAdd.
std::string_view get_float_op_type(const NodeContext& node) {
  return node.type().substr(std::string_view("QLinear").size());
}

Values convert_qlinear_unary(NodeContext& node) {
  const int64_t opset = node.type() == "QLinearSoftmax" ? node.get_int("opset", 13) : 13;
  return quantize_output(node, emit_float_op(node, get_float_op_type(node), {dequantize_input(node, 0)}, opset)[0], 3);
}

Values convert_qlinear_binary(NodeContext& node) {
  return quantize_output(
      node, emit_float_op(node, get_float_op_type(node), {dequantize_input(node, 0), dequantize_input(node, 3)})[0], 6);
}

Values convert_qlinear_pool(NodeContext& node) {
  const bool channels_last = node.get_bool("channels_last");
  Value* x = dequantize_input(node, 0);
  Value* y = emit_float_op(node, get_float_op_type(node), {channels_last ? node.move_axis(x, -1, 1) : x})[0];
  return quantize_output(node, channels_last ? node.move_axis(y, 1, -1) : y, 3);
}

Values convert_qlinear_concat(NodeContext& node) {
  Values parts;
  for (size_t first = 2; first < node.inputs().size(); first += 3) parts.push_back(dequantize_input(node, first));
  return quantize_output(node, emit_float_op(node, "Concat", std::move(parts))[0], 0, 2);
}

Values convert_qlinear_where(NodeContext& node) {
  return quantize_output(
      node, emit_float_op(node, "Where", {node.input(0), dequantize_input(node, 1), dequantize_input(node, 4)})[0], 7,
      1);
}

Values convert_qgemm(NodeContext& node) {
  const ops::MatMul matmul{node.get_bool("transA"), node.get_bool("transB")};
  Value* y = node.emit(matmul, {dequantize_input(node, 0), dequantize_input(node, 3, matmul.transpose_b ? 0 : 1)});
  if (Value* c = dequantize_bias(node, node.optional_input(6), node.input(1), node.input(4))) y = node.add(y, c);
  y = node.mul(y, node.scalar_like(y, node.get_float("alpha", 1)));
  return node.optional_input(7) ? quantize_output(node, y, 7) : Values{y};
}

/// An LSTM whose weights are quantized, and stored with their last two axes swapped.
Values convert_dynamic_quantize_lstm(NodeContext& node) {
  Values inputs;
  for (size_t i = 0; i < 8; ++i) inputs.push_back(node.optional_input(i));
  for (const size_t i : {1, 2}) {
    // Scales and zero points are per direction, or per direction and column.
    const auto reshape_per_direction = [&](Value* term) { return node.reshape(term, {0, 1, -1}); };
    const QuantizationInputs params{reshape_per_direction(node.input(6 + 2 * i)),
                                    reshape_per_direction(node.input(7 + 2 * i))};
    inputs[i] = node.transpose(dequantize(node, node.input(i), params), {0, 2, 1});
  }
  return emit_float_op(node, "LSTM", std::move(inputs));
}

/// Unpacks `count` values of `bits` bits from each row of the uint8 constant `packed`, least significant bits first.
Value* unpack_constant(NodeContext& node, const Value* packed, int64_t rows, int64_t count, int64_t bits) {
  if (!packed->constant || packed->type.dtype != DataType::uint8)
    fail(ErrorCode::unsupported, "packed weights and zero points must be uint8 constants, got {}{}",
         packed->constant ? "" : "non-constant ", to_string(packed->type));
  const std::span bytes(packed->constant->ref().data(), packed->type.byte_size());
  return node.constant(
      ops::unpack_subbyte_integers({DataType::uint8, {rows, count}}, bytes, static_cast<int>(bits), rows));
}

Values convert_matmul_n_bits(NodeContext& node) {
  node.ignore_attribute("accuracy_level");
  const int64_t k = node.get_int("K");
  const int64_t n = node.get_int("N");
  const int64_t bits = node.get_int("bits", 4);
  const int64_t block_size = node.get_int("block_size");
  INTARSIA_REQUIRE(k > 0 && n > 0 && block_size > 0,
                   "K, N and block_size must be positive, got K={}, N={}, block_size={}", k, n, block_size);
  if (node.optional_input(4)) fail(ErrorCode::unsupported, "input 'g_idx' is not supported");
  if (bits != 2 && bits != 4 && bits != 8)
    fail(ErrorCode::unsupported, "bits={} is not supported; expected 2, 4 or 8", bits);
  const int64_t block_count = ceil_div(k, block_size);
  QuantizationInputs params{node.reshape(node.input(2), {n, block_count}), node.optional_input(3), 1, block_size};
  if (!params.zero_point) {
    params.zero_point = node.full(node.indices({1, 1}), DataType::uint8, 1 << (bits - 1));
  } else if (is_floating(params.zero_point->type.dtype)) {
    params.zero_point = node.reshape(params.zero_point, {n, block_count});
  } else {
    params.zero_point = unpack_constant(node, params.zero_point, n, block_count, bits);
  }
  Value* quantized_weights = unpack_constant(node, node.input(1), n, checked_mul(block_count, block_size), bits);
  Value* weights =
      node.cast(node.slice(dequantize(node, quantized_weights, params), 1, 0, k), node.input(0)->type.dtype);
  return {node.emit(ops::MatMul{.transpose_b = true}, {node.input(0), weights, node.optional_input(5)})};
}

}  // namespace

OpConverters get_contrib_quantized_converters() {
  static constexpr OpConverter converters[] = {
      {"com.microsoft.DequantizeLinear", convert_dequantize_linear},
      {"com.microsoft.DynamicQuantizeLSTM", convert_dynamic_quantize_lstm, "Computed in floating point"},
      {"com.microsoft.MatMulNBits", convert_matmul_n_bits, "Computed in floating point; no `g_idx` input"},
      {"com.microsoft.QGemm", convert_qgemm},
      {"com.microsoft.QLinearAdd", convert_qlinear_binary},
      {"com.microsoft.QLinearAveragePool", convert_qlinear_pool},
      {"com.microsoft.QLinearConcat", convert_qlinear_concat},
      {"com.microsoft.QLinearGlobalAveragePool", convert_qlinear_pool},
      {"com.microsoft.QLinearLeakyRelu", convert_qlinear_unary},
      {"com.microsoft.QLinearMul", convert_qlinear_binary},
      {"com.microsoft.QLinearReduceMean", convert_qlinear_unary},
      {"com.microsoft.QLinearSigmoid", convert_qlinear_unary},
      {"com.microsoft.QLinearSoftmax", convert_qlinear_unary},
      {"com.microsoft.QLinearWhere", convert_qlinear_where},
      {"com.microsoft.QuantizeLinear", convert_quantize_linear},
  };
  return converters;
}

}  // namespace intarsia::onnx
