#include <algorithm>
#include <cmath>

#include "ops/nn/pool.h"
#include "ops/nn/softmax.h"
#include "ops/quantization/quantized.h"
#include "passes/quantization/monotonic_quantization.h"
#include "passes/quantization/patterns.h"

namespace intarsia::passes {
namespace {

/// Returns a constant bias in units of x_scale * weight_scale, not yet rounded.
std::optional<std::vector<double>> rescale_bias(const Value* bias, const TensorType& x, const Quantization& weights) {
  const bool is_quantized = match_producer<ops::Dequantize>(bias);
  if (is_quantized) bias = get_producer_input(bias);
  if (!bias->constant) return std::nullopt;
  // Uses doubles, since float32 cannot represent a large quantized bias exactly.
  std::vector<double> values = bias->constant->ref().to_doubles();
  for (size_t c = 0; c < values.size(); ++c) {
    if (is_quantized) {
      const Quantization& bias_quantization = *bias->type.quantization;
      values[c] = (values[c] - bias_quantization.zero_points[c % bias_quantization.scales.size()]) *
                  bias_quantization.scales[c % bias_quantization.scales.size()];
    }
    if (values[c] != 0) values[c] /= x.quantization->scales[0] * weights.scales[c % weights.scales.size()];
    if (!std::isfinite(values[c])) return std::nullopt;
  }
  return values;
}

/// Quantization tools assign a nearly dead channel a scale so small that its bias overflows. Requantizes such a
/// channel's weights with a larger scale, at an error of a few parts in 2^23 of that bias per weight.
Value* requantize_weights_for_bias(Rewriter& r, const Value* weights, std::vector<double>& bias, double limit) {
  auto quantization = std::make_shared<Quantization>(*weights->type.quantization);
  std::vector<double> factors(bias.size(), 1);
  for (size_t c = 0; c < bias.size(); ++c) {
    if (std::abs(bias[c]) >= limit) factors[c] = std::ldexp(2.0, std::ilogb(bias[c] / limit));
    bias[c] /= factors[c];
    quantization->scales[c] *= static_cast<float>(factors[c]);
  }
  const ConstTensorRef original = weights->constant->ref();
  const auto requantized = Tensor::allocate({original.dtype(), original.shape(), quantization});
  std::memcpy(requantized->mutable_ref().data(), original.data(), original.type().byte_size());
  ops::for_each_quantization_range(original.type(), [&](int64_t first, int64_t count, size_t c) {
    const int32_t zero_point = quantization->zero_points[c];
    for (int64_t i = first; factors[c] > 1 && i < first + count; ++i) {
      requantized->mutable_ref().set_double(
          i, std::nearbyint((original.get_double(i) - zero_point) / factors[c]) + zero_point);
    }
  });
  return r.constant(requantized);
}

/// Returns the weights and an integer bias, if `bias` is a constant that can be made to fit the accumulator.
std::optional<std::pair<Value*, Value*>> quantize_bias(Rewriter& r, const TensorType& x, Value* weights,
                                                       const Value* bias) {
  auto bias_values = rescale_bias(bias, x, *weights->type.quantization);
  if (!bias_values) return std::nullopt;
  const DataType dtype = size_of(x.dtype) == 1 ? DataType::int32 : DataType::int64;
  // Reserves most of the accumulator range for the dot product.
  const double limit = dtype == DataType::int32 ? 0x1p30 : 0x1p46;
  if (std::ranges::any_of(*bias_values, [limit](double bias_value) { return std::abs(bias_value) >= limit; })) {
    if (!weights->constant || weights->type.quantization->scales.size() != bias_values->size()) return std::nullopt;
    weights = requantize_weights_for_bias(r, weights, *bias_values, limit);
  }
  for (double& bias_value : *bias_values) bias_value = std::nearbyint(bias_value);
  return std::pair(weights, r.constant(Tensor::from_doubles({dtype, bias->type.shape}, *bias_values)));
}

/// Whether a float node without weights has an integer form.
bool is_quantizable_reduction(const Node& node) {
  if (const auto* pool = node.op.as<ops::Pool>()) return pool->kind == ops::PoolKind::average && !is_3d_window_op(node);
  if (const auto* softmax = node.op.as<ops::Softmax>()) return !softmax->log;
  const auto* reduce = node.op.as<ops::Reduce>();
  return reduce && (reduce->kind == ReduceKind::mean || reduce->kind == ReduceKind::sum) &&
         is_absent_or_constant(node.input(1));
}

}  // namespace

Value* quantize_conv_or_matmul(Rewriter& r, const Node& node) {
  if (!is_unfused_conv_or_matmul(&node) || is_3d_window_op(node) || !match_producer<ops::Dequantize>(node.inputs[1]))
    return nullptr;
  const ops::Quantized quantized{node.op, {DataType::float32}};
  Value* x = match_monotonic_dequantize(node.inputs[0]);
  Value* weights = get_producer_input(node.inputs[1]);
  const Quantization& weight_quantization = *weights->type.quantization;
  const auto is_usable = [](float scale) { return scale >= 0 && scale < 1e30F; };
  if (!x || size_of(weights->type.dtype) > 1 || !std::ranges::all_of(weight_quantization.scales, is_usable) ||
      (!weight_quantization.per_tensor() && weight_quantization.axis != quantized.get_channel_axis(weights->type))) {
    return nullptr;
  }
  if (const auto weights_and_bias = node.input(2) ? quantize_bias(r, x->type, weights, node.inputs[2]) : std::nullopt) {
    return r.emit_unfolded(quantized, {x, weights_and_bias->first, weights_and_bias->second})[0];
  }
  Value* accumulator = r.emit_unfolded(quantized, {x, weights})[0];
  return node.input(2) ? r.add(accumulator, node.inputs[2]) : accumulator;
}

Value* fuse_quantize(Rewriter& r, const Node& node) {
  const auto* quantize = node.op.as<ops::Quantize>();
  if (!quantize || !is_monotonic_quantization(quantize->to)) return nullptr;
  const Value* float_value = node.inputs[0];
  ops::Unary clip{UnaryKind::clip, -INFINITY, INFINITY};
  if (float_value->get_single_user() && is_unary(float_value, UnaryKind::clip)) {
    clip = *match_producer<ops::Unary>(float_value);
    float_value = get_producer_input(float_value);
  }
  if (!float_value->get_single_user() || !float_value->producer || !(clip.alpha <= clip.beta)) return nullptr;

  const Node& source = *float_value->producer;
  Values inputs = source.inputs;
  if (!source.op.as<ops::Quantized>()) {
    if (!is_quantizable_reduction(source) || !match_monotonic_dequantize(inputs[0])) return nullptr;
    inputs[0] = get_producer_input(inputs[0]);
  }
  return r.emit_like(source, ops::Quantized{unwrap_quantized(source.op), quantize->to, clip.alpha, clip.beta}, inputs);
}

}  // namespace intarsia::passes
