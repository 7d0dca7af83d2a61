#include "backends/cpu/gemm/int8_operands.h"

#include <algorithm>
#include <cmath>

#include "backends/cpu/quantized_type.h"

namespace intarsia::cpu {
namespace {

/// Returns the maximum of |quantized value - zero point|.
double get_max_centered_magnitude(const ops::QuantizedType& quantized_type) {
  const auto [min_value, max_value] = std::ranges::minmax(quantized_type.quantization->zero_points);
  return static_cast<double>(std::max(quantized_type.max_value() - min_value, max_value - quantized_type.min_value()));
}

}  // namespace

bool Int8GemmSource::is_supported(const Node& node) {
  const auto* op = node.op.as<ops::Quantized>();
  const Value* weights = node.input(1);
  const Value* bias = node.input(2);
  if (!op || !weights || size_of(weights->type.dtype) != 1 || (bias && !bias->constant)) return false;
  const ops::QuantizedType& output = op->output;
  const bool is_unquantized =
      !output.quantization && (output.dtype == DataType::float32 || output.dtype == DataType::int32);
  return is_supported_quantized_type(ops::QuantizedType::from_type(node.inputs[0]->type)) &&
         is_supported_quantized_type(ops::QuantizedType::from_type(weights->type)) &&
         (is_unquantized || is_supported_quantized_type(output));
}

Int8GemmSource::Int8GemmSource(const Node& node, const WeightSource& weights)
    : layout(weights),
      input(ops::QuantizedType::from_type(node.inputs[0]->type)),
      weights(ops::QuantizedType::from_type(node.inputs[1]->type)),
      bias(node.input(2) ? node.inputs[2]->constant->ref().to_int64s() : std::vector<int64_t>(weights.n)),
      requantization(node.op.as<ops::Quantized>()->compute_requantization(Inputs(node.operands()))),
      output(node.op.as<ops::Quantized>()->output.dtype) {}

double Int8GemmSource::compute_accumulator_bound() const {
  double max_bias = 0;
  for (const int64_t term : bias) max_bias = std::max(max_bias, std::abs(static_cast<double>(term)));
  const double worst_case = max_bias + get_max_centered_magnitude(input) * get_max_centered_magnitude(weights) *
                                           static_cast<double>(layout.k);
  if (worst_case < 0x1p31 || !layout.data) return worst_case;
  int64_t max_column_sum = 0;
  for (int64_t column = 0; column < layout.n; ++column) {
    int64_t total = 0;
    for (int64_t k = 0; k < layout.k; ++k) total += std::abs(get_centered_weight(k, column));
    max_column_sum = std::max(max_column_sum, total);
  }
  return max_bias + get_max_centered_magnitude(input) * static_cast<double>(max_column_sum);
}

InputConversion::InputConversion(const ops::QuantizedType& input, bool use_dot_product) {
  const auto type_min = static_cast<int32_t>(input.min_value());
  // Flipping the sign bit of a signed value subtracts the type's minimum.
  const int32_t unsigned_zero_point = input.quantization->zero_points[0] - type_min;
  conversion = {.source_size = static_cast<int32_t>(size_of(input.dtype)),
                .size = use_dot_product ? 1 : 2,
                .sign_xor = -type_min};
  if (!use_dot_product) conversion.offset = conversion.source_size == 1 ? unsigned_zero_point : 0x8000;
  zero_point = unsigned_zero_point - conversion.offset;
  if (use_dot_product) {
    conversion.sign_xor ^= -kernels::min_input_byte;
    zero_point += kernels::min_input_byte;
  }
}

}  // namespace intarsia::cpu
