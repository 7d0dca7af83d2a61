#pragma once

#include "backends/cpu/gemm/packed_matrix.h"
#include "kernels/quantization/int8.h"
#include "ops/quantization/quantized.h"

namespace intarsia::cpu {

/// The operands and quantization parameters of a quantized GEMM or convolution.
struct Int8GemmSource {
  /// Keeps the sum of a column's 8-bit weights within 32 bits.
  static constexpr int64_t max_k = int64_t{1} << 23;

  /// Whether `node` is a Quantized node with 8-bit weights, a constant or absent bias, and supported types.
  static bool is_supported(const Node& node);

  /// Requires `is_supported(node)`. `weights` describes the 8-bit weights, with strides in bytes.
  Int8GemmSource(const Node& node, const WeightSource& weights);

  WeightSource layout;
  ops::QuantizedType input;
  ops::QuantizedType weights;
  std::vector<int64_t> bias;  ///< One per column.
  ops::Requantization requantization;
  DataType output;

  int32_t input_zero_point() const { return input.quantization->zero_points[0]; }
  int32_t get_weight_zero_point(int64_t column) const {
    // Called once per weight at load, so the common cases avoid the division.
    const std::vector<int32_t>& zero_points = weights.quantization->zero_points;
    return zero_points[zero_points.size() == 1            ? 0
                       : column < std::ssize(zero_points) ? column
                                                          : column % zero_points.size()];
  }
  /// Returns weight (k, column) minus its zero point. `k` is in [channel][tap] order.
  int32_t get_centered_weight(int64_t k, int64_t column) const {
    const auto bits = static_cast<uint8_t>(layout.data[k * layout.k_stride + column * layout.n_stride]);
    return (weights.dtype == DataType::int8 ? static_cast<int8_t>(bits) : bits) - get_weight_zero_point(column);
  }
  /// Returns an upper bound on |accumulator + bias|. If `layout.data` is null, the bound holds for any weights.
  double compute_accumulator_bound() const;
};

/// The conversion of the input for the int16 or dot-product path.
struct InputConversion {
  InputConversion(const ops::QuantizedType& input, bool use_dot_product);

  kernels::OperandConversion conversion;
  int32_t zero_point;  ///< After conversion.
};

}  // namespace intarsia::cpu
