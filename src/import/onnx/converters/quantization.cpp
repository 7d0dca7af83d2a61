#include "import/onnx/converters/quantization.h"

#include <algorithm>
#include <cmath>

#include "import/onnx/converter_registry.h"
#include "import/onnx/converters/convolution.h"
#include "ops/linalg/matmul.h"
#include "ops/quantization/quantized.h"

namespace intarsia::onnx {
namespace {

bool has_one_element(const Value* value) { return value->type.is_static() && value->type.element_count() == 1; }

/// Returns null unless `params` is constant and per-tensor or per-axis, with zero points that fit both `storage_dtype`
/// and int32. A null scale means 1.
std::shared_ptr<const Quantization> get_constant_quantization(const Value* x, const QuantizationInputs& params,
                                                              DataType storage_dtype) {
  if (params.zero_point && params.zero_point->type.dtype != storage_dtype) return nullptr;
  const auto fits_int32 = [](double value) { return value >= INT32_MIN && value <= INT32_MAX; };
  auto quantization = std::make_shared<Quantization>(Quantization{{1}, {0}});
  auto& [scales, zero_points, axis] = *quantization;
  for (const Value* parameter : {params.scale, params.zero_point}) {
    if (!parameter) continue;
    if (!parameter->constant || (parameter->type.rank() > 1 && !has_one_element(parameter))) return nullptr;
    const std::vector<double> values = parameter->constant->ref().to_doubles();
    if (values.empty() || (parameter == params.zero_point && !std::ranges::all_of(values, fits_int32))) return nullptr;
    if (parameter == params.scale) scales.assign(values.begin(), values.end());
    if (parameter == params.zero_point) zero_points.assign(values.begin(), values.end());
  }
  const size_t channels = std::max(scales.size(), zero_points.size());
  if (channels > 1 && (params.block_size > 0 || !x->type.has_rank)) return nullptr;
  if (scales.size() == 1) scales.resize(channels, scales[0]);
  if (zero_points.size() == 1) zero_points.resize(channels, zero_points[0]);
  if (channels > 1) axis = normalize_axis(params.axis, x->type.rank());
  return quantization;
}

/// Reshapes or repeats a scale or zero point so that it broadcasts with `x`.
Value* broadcast_parameter(NodeContext& node, Value* parameter_value, Value* x, const QuantizationInputs& params) {
  if (has_one_element(parameter_value)) return node.reshape(parameter_value, {});
  if (params.block_size == 0 && require_known_rank(parameter_value) != 1) return parameter_value;
  const int64_t axis = normalize_axis(params.axis, require_known_rank(x));
  if (params.block_size == 0) {
    Integers shape(x->type.rank() - axis, 1);
    shape[0] = -1;
    return node.reshape(parameter_value, shape);
  }
  return node.gather(parameter_value, node.div(node.iota(node.dim_size(x, axis)), node.index(params.block_size)), axis);
}

Value* set_quantization(NodeContext& node, Value* x, std::shared_ptr<const Quantization> quantization) {
  return node.emit(ops::SetQuantization{std::move(quantization)}, {x});
}

/// For an axis that is a multiple of the block size: splits off a block axis, so that scales broadcast without a copy.
Value* dequantize_blockwise(NodeContext& node, Value* x, const QuantizationInputs& params, int64_t axis) {
  Shape blocked = x->type.shape;
  blocked[axis] /= params.block_size;
  blocked.insert(blocked.begin() + axis + 1, params.block_size);
  Value* scale = node.unsqueeze(params.scale, {axis + 1});
  Value* zero_point = params.zero_point ? node.unsqueeze(params.zero_point, {axis + 1}) : nullptr;
  Value* dequantized = dequantize(node, node.reshape_to(x, node.indices(blocked)), {scale, zero_point});
  return node.reshape_to(dequantized, node.indices(x->type.shape));
}

QuantizationInputs parse_quantization_inputs(const NodeContext& node) {
  QuantizationInputs params = QuantizationInputs::from_inputs(node, 1, node.get_int("axis", 1));
  params.block_size = node.get_int("block_size", 0);
  INTARSIA_REQUIRE(params.block_size >= 0, "block_size must be non-negative, got {}", params.block_size);
  return params;
}

Values convert_dynamic_quantize(NodeContext& node) {
  Value* x = node.input(0);
  Value* low = node.unary(UnaryKind::clip, node.reduce(ReduceKind::min, x, {}, false), -INFINITY, 0);
  Value* high = node.unary(UnaryKind::clip, node.reduce(ReduceKind::max, x, {}, false), 0, INFINITY);
  // An all-zero tensor has an empty range and uses scale 1.
  Value* is_zero_range = node.binary(BinaryKind::equal, high, low);
  Value* range_scale = node.div(node.sub(high, low), node.scalar_like(x, 255));
  Value* scale = node.where(is_zero_range, node.scalar_like(x, 1), range_scale);
  Value* zero_point = quantize(node, node.unary(UnaryKind::neg, low), {scale}, DataType::uint8);
  return {quantize(node, x, {scale, zero_point}, DataType::uint8), scale, zero_point};
}

Values convert_qlinear_conv(NodeContext& node) {
  Value* y = emit_float_op(node, "Conv",
                           {dequantize(node, node.input(0), QuantizationInputs::from_inputs(node, 1)),
                            dequantize(node, node.input(3), QuantizationInputs::from_inputs(node, 4, 0)),
                            dequantize_bias(node, node.optional_input(8), node.input(1), node.input(4))})[0];
  return {quantize(node, y, QuantizationInputs::from_inputs(node, 6), node.input(0)->type.dtype)};
}

Values convert_qlinear_matmul(NodeContext& node) {
  Value* y = node.emit(ops::MatMul{}, {dequantize(node, node.input(0), QuantizationInputs::from_inputs(node, 1, -2)),
                                       dequantize(node, node.input(3), QuantizationInputs::from_inputs(node, 4, -1))});
  QuantizationInputs output = QuantizationInputs::from_inputs(node, 6, -2);
  output.scale = node.cast(output.scale, y->type.dtype);
  return {quantize(node, y, output, node.input(0)->type.dtype)};
}

/// Applies the zero point to an operand of ConvInteger or MatMulInteger. A zero point that the tensor type cannot
/// represent is subtracted explicitly, which produces int16.
Value* prepare_integer_operand(NodeContext& node, Value* x, const QuantizationInputs& params, bool allow_per_axis) {
  INTARSIA_REQUIRE(is_integer(x->type.dtype) && size_of(x->type.dtype) == 1, "inputs must be int8 or uint8, got {}",
                   to_string(x->type));
  const auto quantization = get_constant_quantization(x, params, x->type.dtype);
  if (quantization && (allow_per_axis || quantization->per_tensor())) return set_quantization(node, x, quantization);
  Value* zero_point = node.cast(broadcast_parameter(node, params.zero_point, x, params), DataType::float32);
  Value* centered = node.sub(node.cast(x, DataType::float32), zero_point);
  return node.emit(ops::Quantize{ops::QuantizedType::per_tensor(DataType::int16, 1, 0)}, {centered});
}

Values convert_conv_integer(NodeContext& node) {
  const ops::Quantized conv{parse_conv(node, node.input(1)), {DataType::int32}};
  return {emit_channels_last(node, conv,
                             {prepare_integer_operand(node, node.input(0), {nullptr, node.optional_input(2)}, false),
                              prepare_integer_operand(node, node.input(1), {nullptr, node.optional_input(3), 0}, true)},
                             require_known_rank(node.input(1)))};
}

/// Returns the column sums of the constant 8-bit `matrix`, after subtracting its zero points.
TensorPtr compute_column_sums(const Value* matrix, const Quantization& quantization) {
  const int64_t rows = matrix->type.shape[0];
  const int64_t columns = matrix->type.shape[1];
  const uint8_t sign_xor = matrix->type.dtype == DataType::int8 ? 0x80 : 0;
  const auto* bytes = reinterpret_cast<const uint8_t*>(matrix->constant->ref().data());
  Integers sums(columns);
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t c = 0; c < columns; ++c) sums[c] += bytes[row * columns + c] ^ sign_xor;
  }
  for (int64_t c = 0; c < columns; ++c) {
    sums[c] -= rows * (sign_xor + int64_t{quantization.zero_points[quantization.per_tensor() ? 0 : c]});
  }
  return Tensor::from_int64s({DataType::int32, {columns}}, sums);
}

Values convert_matmul_integer(NodeContext& node) {
  const ops::Quantized matmul{ops::MatMul{}, {DataType::int32}};
  Value* weights = node.input(1);
  Value* b =
      prepare_integer_operand(node, weights, {nullptr, node.optional_input(3), -1}, require_known_rank(weights) > 1);
  Value* zero_point = node.optional_input(2);
  const bool is_dynamically_quantized = zero_point && !zero_point->constant && has_one_element(zero_point) &&
                                        weights->constant && weights->type.rank() == 2 && size_of(b->type.dtype) == 1;
  if (!is_dynamically_quantized) {
    return {node.emit(matmul, {prepare_integer_operand(node, node.input(0), {nullptr, zero_point, -2}, false), b})};
  }
  // (a - z) @ b = a @ b - z * sum(b), which keeps a in 8 bits.
  Value* accumulators = node.emit(matmul, {prepare_integer_operand(node, node.input(0), {}, false), b});
  Value* shift = node.cast(node.reshape(zero_point, {}), DataType::int32);
  return {node.sub(accumulators, node.mul(shift, node.constant(compute_column_sums(weights, *b->type.quantization))))};
}

}  // namespace

Value* dequantize(NodeContext& node, Value* x, const QuantizationInputs& params) {
  INTARSIA_REQUIRE(is_integer(x->type.dtype) && is_floating(params.scale->type.dtype),
                   "expected an integer input and a floating-point scale, got {} and {}", to_string(x->type),
                   to_string(params.scale->type));
  if (auto quantization = get_constant_quantization(x, params, x->type.dtype)) {
    return node.emit_unfolded(ops::Dequantize{}, {set_quantization(node, x, std::move(quantization))})[0];
  }
  if (params.block_size > 0 && x->type.is_static() && !has_one_element(params.scale)) {
    const int64_t axis = normalize_axis(params.axis, x->type.rank());
    if (x->type.shape[axis] % params.block_size == 0) return dequantize_blockwise(node, x, params, axis);
  }
  const auto broadcast_as_float = [&](Value* parameter_value) {
    return node.cast(broadcast_parameter(node, parameter_value, x, params), DataType::float32);
  };
  Value* centered = node.cast(x, DataType::float32);
  if (params.zero_point) centered = node.sub(centered, broadcast_as_float(params.zero_point));
  return node.mul(centered, broadcast_as_float(params.scale));
}

Value* quantize(NodeContext& node, Value* x, const QuantizationInputs& params, DataType dtype, int bits) {
  const DataType precision = is_floating(params.scale->type.dtype) ? params.scale->type.dtype : DataType::float32;
  if (params.zero_point) dtype = params.zero_point->type.dtype;
  INTARSIA_REQUIRE(is_integer(dtype), "cannot quantize to {}: expected an integer type", name_of(dtype));
  const ops::QuantizedType quantized_type{dtype, get_constant_quantization(x, params, dtype)};
  x = node.cast(x, precision);
  if (quantized_type.quantization && bits == 0 && precision == DataType::float32) {
    Value* quantized = node.emit(ops::Quantize{quantized_type}, {x});
    return quantized_type.quantization->per_tensor() ? quantized : set_quantization(node, quantized, nullptr);
  }
  Value* scaled = node.div(x, node.cast(broadcast_parameter(node, params.scale, x, params), precision));
  scaled = node.unary(UnaryKind::round, node.cast(scaled, DataType::float32));
  if (params.zero_point) {
    scaled = node.add(scaled, node.cast(broadcast_parameter(node, params.zero_point, x, params), DataType::float32));
  }
  const int unused_bits = bits == 0 ? 0 : 8 - bits;
  scaled = node.unary(UnaryKind::clip, scaled, quantized_type.min_value() >> unused_bits,
                      quantized_type.max_value() >> unused_bits);
  return node.cast(scaled, quantized_type.dtype);
}

Value* dequantize_bias(NodeContext& node, Value* bias, Value* x_scale, Value* weight_scale) {
  if (!bias) return nullptr;
  Value* scale = node.mul(x_scale, weight_scale);
  if (x_scale->constant && has_one_element(x_scale) && weight_scale->constant && scale->producer) {
    scale = node.constant(scale->producer->op.compute(Inputs(scale->producer->operands()))[0]);
  }
  return dequantize(node, bias, {scale, nullptr, -1});
}

Values emit_standard_op(NodeContext& node, std::string_view type, Values inputs, Attributes attributes, int64_t opset) {
  NodeCall call = node.call();
  call.domain = {};
  call.type = type;
  call.opset = opset;
  call.inputs = std::move(inputs);
  call.input_bits.clear();
  call.attributes = std::move(attributes);
  NodeContext inner(node.graph(), call);
  return run_converter(*find_converter({}, type), inner);
}

Values emit_float_op(NodeContext& node, std::string_view type, Values inputs, int64_t opset) {
  for (const Attribute& attribute : node.call().attributes) node.ignore_attribute(attribute.name);
  return emit_standard_op(node, type, std::move(inputs), node.call().attributes, opset);
}

Values convert_quantize_linear(NodeContext& node) {
  // The attribute saturate applies only to float8 types.
  node.ignore_attribute("saturate");
  QuantizationInputs params = parse_quantization_inputs(node);
  if (node.get_int("precision", 0) != 0) params.scale = node.cast(params.scale, node.get_dtype("precision"));
  const int64_t code = node.get_int("output_dtype", 0);
  if (params.zero_point || code == 0) {
    return {quantize(node, node.input(0), params, DataType::uint8, params.zero_point ? node.input_bits(2) % 8 : 0)};
  }
  return {quantize(node, node.input(0), params, node.get_dtype("output_dtype"))};
}

Values convert_dequantize_linear(NodeContext& node) {
  const DataType dtype =
      node.get_int("output_dtype", 0) != 0 ? node.get_dtype("output_dtype") : node.input(1)->type.dtype;
  return {node.cast(dequantize(node, node.input(0), parse_quantization_inputs(node)), dtype)};
}

OpConverters get_quantization_converters() {
  static constexpr OpConverter converters[] = {
      {"ConvInteger", convert_conv_integer},
      {"DequantizeLinear", convert_dequantize_linear, "Integer types only"},
      {"DynamicQuantizeLinear", convert_dynamic_quantize},
      {"MatMulInteger", convert_matmul_integer},
      {"QLinearConv", convert_qlinear_conv},
      {"QLinearMatMul", convert_qlinear_matmul},
      {"QuantizeLinear", convert_quantize_linear, "Integer types only; 4-bit and 2-bit types require a zero point"},
  };
  return converters;
}

}  // namespace intarsia::onnx
