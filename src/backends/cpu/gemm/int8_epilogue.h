#pragma once

#include "backends/cpu/gemm/int8_operands.h"

namespace intarsia::cpu {

/// Bias and requantization of a quantized GEMM. 8-bit outputs are requantized inside the kernels, and other types in a
/// second pass. If accumulators could overflow 32 bits ("wide"), K is split into blocks that are summed in double.
class Int8Epilogue {
 public:
  /// The maximum K of such a block. Each product is below 2^23.
  static constexpr int64_t wide_block_k = 256;

  static bool needs_wide_accumulators(const Int8GemmSource& source, double accumulator_bound) {
    return accumulator_bound >= 0x1p31 && source.output != DataType::int32;
  }

  /// Folds -input_zero_point * weight_sums[column] into the bias. `weight_sums` are sums of (weight - zero point).
  Int8Epilogue(const Int8GemmSource& source, double accumulator_bound, int32_t input_zero_point,
               std::span<const int64_t> weight_sums, const kernels::Int8Kernels& kernels);

  bool is_wide() const { return !wide_bias_.empty(); }
  /// Whether the kernels write the final output, without a second pass.
  bool is_direct() const { return is_direct_; }
  const int32_t* bias() const { return bias_.as<int32_t>(); }
  int64_t scratch_bytes(int64_t row_count, int64_t column_count) const;

  /// Computes `row_count` x `column_count` outputs at `dst`, starting at `first_column`. `multiply(block, output)` must
  /// write the accumulators of each K block. `k_block_count` is 1 unless `is_wide()`.
  template <typename Multiply>
  void compute_output(std::byte* dst, int64_t stride_bytes, int64_t row_count, int64_t first_column,
                      int64_t column_count, int64_t k_block_count, std::byte* scratch, const Multiply& multiply) const {
    kernels::QuantizedOutput output{dst, stride_bytes, requantizer_};
    output.requantizer.multipliers = multipliers_.as<float>() + first_column;
    if (is_direct_) return multiply(0, output);
    const kernels::QuantizedOutput acc{scratch, column_count * kernels::lane_bytes, {output.requantizer.multipliers}};
    for (int64_t block = 0; block < k_block_count; ++block) {
      multiply(block, acc);
      if (is_wide()) accumulate_wide_block(scratch, row_count, first_column, column_count, block == 0);
    }
    kernels_.requantize(scratch, is_wide(), row_count, column_count, column_count, output);
  }

 private:
  /// Adds the int32 accumulators in `scratch` to their running totals, and overwrites them with the totals as floats.
  void accumulate_wide_block(std::byte* scratch, int64_t row_count, int64_t first_column, int64_t column_count,
                             bool is_first) const;

  const kernels::Int8Kernels& kernels_;
  kernels::Requantizer requantizer_;
  AlignedBuffer multipliers_;
  AlignedBuffer bias_;
  std::vector<double> wide_bias_;
  bool is_direct_;
};

}  // namespace intarsia::cpu
