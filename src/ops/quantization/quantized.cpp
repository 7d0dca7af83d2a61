#include "ops/quantization/quantized.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "ops/linalg/matmul.h"
#include "ops/nn/conv.h"
#include "ops/nn/conv_transpose.h"
#include "ops/nn/pool.h"
#include "ops/nn/softmax.h"

namespace intarsia::ops {
namespace {

/// Returns the number of leading inputs that are data, as opposed to axes.
size_t count_data_inputs(const Quantized& quantized, const Inputs& inputs) {
  if (!quantized.has_weights()) return 1;
  return inputs.has(2) ? 3 : 2;
}

void require_8_or_16_bit_quantized(const TensorType& type, std::string_view role) {
  INTARSIA_REQUIRE(type.quantization && size_of(type.dtype) <= 2, "{} must be quantized to 8 or 16 bits, got {}", role,
                   to_string(type));
}

/// Returns (x - zero_point) * scale. Dot products of the differences are exact in float64.
TensorPtr subtract_zero_points(ConstTensorRef x, double scale) {
  std::vector<double> values = x.to_doubles();
  if (const Quantization* quantization = x.type().quantization.get()) {
    for_each_quantization_range(x.type(), [&](int64_t first, int64_t count, size_t channel) {
      for (double& value : std::span(values).subspan(first, count)) {
        value = (value - quantization->zero_points[channel]) * scale;
      }
    });
  }
  return Tensor::from_doubles({DataType::float64, x.shape()}, values);
}

}  // namespace

bool Quantized::has_weights() const { return op.as<Conv>() || op.as<ConvTranspose>() || op.as<MatMul>(); }

std::optional<int64_t> Quantized::get_channel_axis(const TensorType& weights) const {
  if (const auto* matmul = op.as<MatMul>()) {
    if (weights.rank() < 2) return std::nullopt;
    return weights.rank() - (matmul->transpose_b ? 2 : 1);
  }
  return op.as<Conv>() ? 0 : 1;
}

Requantization Quantized::compute_requantization(const Inputs& inputs) const {
  // Softmax is nonlinear, so its input scale is applied before it instead of in the multiplier.
  const double input_scale = op.as<Softmax>() ? 1 : inputs.type(0).quantization->scales[0];
  const double output_scale = output.quantization ? output.quantization->scales[0] : 1;
  Requantization result;
  result.multipliers = has_weights() ? inputs.type(1).quantization->scales : std::vector<float>{1};
  for (float& multiplier : result.multipliers) multiplier = static_cast<float>(input_scale * multiplier / output_scale);
  if (output.quantization) {
    result.zero_point = output.quantization->zero_points[0];
    result.low = static_cast<int32_t>(output.quantize(static_cast<float>(low)));
    result.high = static_cast<int32_t>(output.quantize(static_cast<float>(high)));
  }
  return result;
}

std::string_view Quantized::name() const {
  if (op.as<Conv>()) return "QuantizedConv";
  if (op.as<ConvTranspose>()) return "QuantizedConvTranspose";
  if (op.as<MatMul>()) return "QuantizedMatMul";
  if (op.as<Pool>()) return "QuantizedAveragePool";
  return op.as<Softmax>() ? "QuantizedSoftmax" : "QuantizedReduce";
}

Types Quantized::infer_unranked(const Inputs& /*inputs*/) const {
  return {output.apply_to(TensorType::unranked(output.dtype))};
}

Types Quantized::infer(const Inputs& inputs) const {
  require_8_or_16_bit_quantized(inputs.type(0), "the input");
  INTARSIA_REQUIRE(inputs.type(0).quantization->per_tensor(), "the input must be quantized per tensor");
  if (has_weights()) {
    const TensorType& weights = inputs.type(1);
    require_8_or_16_bit_quantized(weights, "the weights");
    INTARSIA_REQUIRE(weights.quantization->per_tensor() || weights.quantization->axis == get_channel_axis(weights),
                     "the weights must be quantized per tensor or per output channel");
    INTARSIA_REQUIRE(!inputs.has(2) || is_integer(inputs.dtype(2)), "the bias must have an integer dtype, got {}",
                     name_of(inputs.dtype(2)));
  }
  std::vector<Operand> operands(inputs.operands().begin(), inputs.operands().end());
  Types double_inputs(count_data_inputs(*this, inputs));
  for (size_t i = 0; i < double_inputs.size(); ++i) {
    double_inputs[i] = {DataType::float64, inputs.shape(i)};
    operands[i] = {&double_inputs[i]};
  }
  return {output.apply_to(op.infer(Inputs(operands))[0])};
}

void Quantized::evaluate(const Inputs& inputs, Outputs outputs) const {
  std::vector<Operand> operands(inputs.operands().begin(), inputs.operands().end());
  std::vector<TensorPtr> double_inputs(count_data_inputs(*this, inputs));
  for (size_t i = 0; i < double_inputs.size(); ++i) {
    double_inputs[i] = subtract_zero_points(inputs[i], op.as<Softmax>() ? inputs.type(0).quantization->scales[0] : 1);
    operands[i] = {&double_inputs[i]->type(), double_inputs[i]->ref().data()};
  }
  const std::vector<double> accumulators = op.compute(Inputs(operands))[0]->ref().to_doubles();
  if (output == QuantizedType{DataType::int32}) return outputs[0].set_doubles(accumulators);

  const auto [multipliers, zero_point, clamp_min, clamp_max] = compute_requantization(inputs);
  for (size_t i = 0; i < accumulators.size(); ++i) {
    const float scaled = static_cast<float>(accumulators[i]) * multipliers[i % multipliers.size()];
    const double quantized_value = double{std::nearbyint(scaled)} + zero_point;
    outputs[0].set_double(i,
                          output.quantization ? std::fmin(std::fmax(quantized_value, clamp_min), clamp_max) : scaled);
  }
}

Attributes Quantized::attributes() const {
  Attributes result = op.attributes();
  if (!has_weights()) result.insert(result.begin(), {"op", std::string(op.name())});
  if (std::isfinite(low)) result.push_back({"low", low});
  if (std::isfinite(high)) result.push_back({"high", high});
  return result;
}

const Op& unwrap_quantized(const Op& op) {
  const auto* quantized = op.as<Quantized>();
  // NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): like any accessor, it returns a part of its argument.
  return quantized ? quantized->op : op;
}

}  // namespace intarsia::ops
