#include <cmath>
#include <limits>

#include "import/tflite/converter_registry.h"
#include "ops/linalg/matmul.h"
#include "ops/quantization/quantize.h"

namespace intarsia::tflite {
namespace {

/// Returns the dequantized sum of each row of the int8 `weights`.
TensorPtr compute_row_sums(ConstTensorRef weights) {
  const Quantization& quantization = *weights.type().quantization;
  const int64_t column_count = weights.shape()[1];
  std::vector<double> sums(weights.shape()[0]);
  for (size_t row = 0; row < sums.size(); ++row) {
    const size_t channel = quantization.per_tensor() ? 0 : row;
    int64_t sum = -column_count * quantization.zero_points[channel];
    for (int64_t k = 0; k < column_count; ++k) sum += weights.load<int8_t>(row * column_count + k);
    sums[row] = static_cast<double>(sum) * quantization.scales[channel];
  }
  return Tensor::from_doubles({DataType::float32, {std::ssize(sums)}}, sums);
}

bool is_dynamic_range(const Value* x, const Value* weights) {
  const TensorType& type = weights->type;
  return x->type.dtype == DataType::float32 && weights->constant && type.dtype == DataType::int8 && type.quantization &&
         type.quantization->axis == 0 && type.element_count() > 0;
}

/// Multiplies float `x` by int8 `weights` in integer arithmetic. Each row of x is dynamically quantized to 8 bits as
/// scale * (q + offset), so x @ w = scale * (q @ w + offset * sum(w)).
Value* emit_dynamic_range_matmul(NodeContext& node, Value* x, Value* weights) {
  Value* low = node.unary(UnaryKind::clip, node.reduce(ReduceKind::min, x, {-1}, true), -INFINITY, 0);
  Value* high = node.unary(UnaryKind::clip, node.reduce(ReduceKind::max, x, {-1}, true), 0, INFINITY);
  Value* scale = node.div(node.sub(high, low), node.scalar_like(x, 255));
  scale = node.unary(UnaryKind::clip, scale, std::numeric_limits<float>::min(), INFINITY);
  Value* offset = node.add(node.unary(UnaryKind::round, node.div(low, scale)), node.scalar_like(x, 128));
  Value* q = node.emit(ops::Quantize{ops::QuantizedType::per_tensor(DataType::int8, 1, 0)},
                       {node.sub(node.div(x, scale), offset)});
  Value* accumulators = node.emit(ops::MatMul{.transpose_b = true}, {node.dequantize(q), node.dequantize(weights)});
  return node.mul(node.add(accumulators, node.mul(offset, node.constant(compute_row_sums(weights->constant->ref())))),
                  scale);
}

Values convert_fully_connected(NodeContext& node) {
  const auto& options = node.options<schema::FullyConnectedOptions>();
  if (options.weights_format() != 0)
    fail(ErrorCode::unsupported, "weights_format={} (shuffled weights) is not supported",
         static_cast<int>(options.weights_format()));
  Value* x = node.input(0);
  Value* weights = node.input(1);
  INTARSIA_REQUIRE(require_known_rank(weights) == 2, "weights must have rank 2, got {}", to_string(weights->type));
  const bool is_matrix = x->type.rank() == 2 && x->type.shape[1] == weights->type.shape[1];
  if (!options.keep_dims() && !is_matrix)
    x = node.reshape_to(x, node.concat({node.indices({-1}), node.dim_size(weights, 1)}));
  Value* bias = node.dequantize_bias(2, 0, 1);
  if (is_dynamic_range(x, weights)) {
    Value* accumulators = emit_dynamic_range_matmul(node, x, weights);
    return {node.apply_activation(bias ? node.add(accumulators, bias) : accumulators, options.activation())};
  }
  Value* y = node.emit(ops::MatMul{.transpose_b = true}, {node.dequantize(x), node.dequantized_input(1), bias});
  return {node.apply_activation(y, options.activation())};
}

Values convert_batch_matmul(NodeContext& node) {
  const auto& options = node.options<schema::BatchMatMulOptions>();
  const ops::MatMul matmul{options.transpose_a(), options.transpose_b()};
  if (node.output_type(0).dtype != DataType::int32)
    return {node.emit(matmul, {node.dequantized_input(0), node.dequantized_input(1)})};
  // An int32 output holds the raw accumulators; the scales are ignored.
  const auto subtract_zero_point = [&](size_t index) {
    const auto& quantization = node.input(index)->type.quantization;
    Value* widened = node.cast(node.input(index), DataType::int32);
    return quantization ? node.sub(widened, node.scalar_like(widened, quantization->zero_points[0])) : widened;
  };
  return {node.emit(matmul, {subtract_zero_point(0), subtract_zero_point(1)})};
}

}  // namespace

OpConverters get_fully_connected_converters() {
  static constexpr OpConverter converters[] = {
      {"BATCH_MATMUL", convert_batch_matmul},
      {"FULLY_CONNECTED", convert_fully_connected, "No shuffled or blockwise-quantized weights"},
  };
  return converters;
}

}  // namespace intarsia::tflite
