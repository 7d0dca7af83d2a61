#pragma once

#include "ops/quantization/quantize.h"

namespace intarsia::ops {

/// The final step of every integer operator, which the SIMD kernels reproduce bit-exactly:
///
///   clamp(round(float32(accumulator) * multiplier) + zero_point, low, high)
///
/// The multiplication is in float32, and rounds to the nearest integer, ties to even.
struct Requantization {
  std::vector<float> multipliers;  ///< Index i on the output's last axis uses multipliers[i % multipliers.size()].
  int32_t zero_point = 0;
  int32_t low = 0;
  int32_t high = 0;
};

/// An operator on quantized values: the fusion of Dequantize -> `op` -> clip -> Quantize.
///
/// `op` is a Conv, ConvTranspose or MatMul of (x, weights, bias?) with no activation or residual; or an average Pool, a
/// sum or mean Reduce, or a Softmax. x is quantized per tensor, and the weights per tensor or per output channel. The
/// bias holds raw integers with an implied scale of x_scale * weight_scale. The accumulator, which is the exact result
/// of `op` after subtracting the zero points, is then
///
/// - requantized, if `output` is quantized (per tensor, in 8 or 16 bits);
/// - float32(accumulator) * multiplier, if `output` is float32;
/// - wrapped to 32 bits, if `output` is unquantized int32.
struct Quantized {
  Op op;
  QuantizedType output;
  double low = -__builtin_inf();  ///< Dequantized clip bounds. Used only if `output` is quantized.
  double high = __builtin_inf();

  /// Whether `op` is a Conv, ConvTranspose or MatMul.
  bool has_weights() const;
  /// Returns the output-channel axis of `weights`, or nullopt if there is none.
  std::optional<int64_t> get_channel_axis(const TensorType& weights) const;
  /// Reads only the input types.
  Requantization compute_requantization(const Inputs& inputs) const;

  std::string_view name() const;
  Types infer_unranked(const Inputs& inputs) const;
  Types infer(const Inputs& inputs) const;
  void evaluate(const Inputs& inputs, Outputs outputs) const;
  Attributes attributes() const;
  bool operator==(const Quantized&) const = default;
};

/// Returns the float operator wrapped by a Quantized, or `op` itself for any other operator.
const Op& unwrap_quantized(const Op& op);

}  // namespace intarsia::ops
