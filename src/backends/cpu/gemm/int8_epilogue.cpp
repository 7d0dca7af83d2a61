#include "backends/cpu/gemm/int8_epilogue.h"

#include <cmath>

#include "base/checked_math.h"

namespace intarsia::cpu {
namespace {

int64_t get_accumulator_bytes(int64_t row_count, int64_t column_count) {
  return round_up((checked_mul(row_count, column_count) + kernels::column_padding) * kernels::lane_bytes,
                  buffer_alignment);
}

}  // namespace

Int8Epilogue::Int8Epilogue(const Int8GemmSource& source, double accumulator_bound, int32_t input_zero_point,
                           std::span<const int64_t> weight_sums, const kernels::Int8Kernels& kernels)
    : kernels_(kernels),
      requantizer_{nullptr, source.output, source.requantization.zero_point, source.requantization.low,
                   source.requantization.high},
      multipliers_((source.layout.n + kernels::column_padding) * sizeof(float)),
      bias_(multipliers_.size()) {
  std::memset(multipliers_.data(), 0, multipliers_.size());
  std::memset(bias_.data(), 0, bias_.size());
  const bool needs_wide = needs_wide_accumulators(source, accumulator_bound);
  const std::vector<float>& multipliers = source.requantization.multipliers;
  bool is_scaled_range_safe = true;
  for (int64_t column = 0; column < source.layout.n; ++column) {
    multipliers_.as<float>()[column] = multipliers[column % multipliers.size()];
    is_scaled_range_safe =
        is_scaled_range_safe && std::abs(multipliers_.as<float>()[column]) * accumulator_bound < 0x1p30;
    const int64_t zero_point_correction = input_zero_point * weight_sums[column];
    if (needs_wide) {
      wide_bias_.push_back(static_cast<double>(source.bias[column]) - static_cast<double>(zero_point_correction));
    } else {
      bias_.as<int32_t>()[column] =
          static_cast<int32_t>(static_cast<uint64_t>(source.bias[column]) - zero_point_correction);
    }
  }
  is_direct_ = source.output == DataType::int32 || (size_of(source.output) == 1 && !needs_wide && is_scaled_range_safe);
}

int64_t Int8Epilogue::scratch_bytes(int64_t row_count, int64_t column_count) const {
  return is_direct_ ? 0 : get_accumulator_bytes(row_count, column_count) * (is_wide() ? 3 : 1);
}

void Int8Epilogue::accumulate_wide_block(std::byte* scratch, int64_t row_count, int64_t first_column,
                                         int64_t column_count, bool is_first) const {
  auto* totals = reinterpret_cast<double*>(scratch + get_accumulator_bytes(row_count, column_count));
  for (int64_t row = 0; row < row_count; ++row, totals += column_count) {
    const double* previous = is_first ? &wide_bias_[first_column] : totals;
    for (int64_t column = 0; column < column_count; ++column, scratch += kernels::lane_bytes) {
      int32_t sum = 0;
      std::memcpy(&sum, scratch, sizeof(sum));
      totals[column] = previous[column] + sum;
      const auto total = static_cast<float>(totals[column]);
      std::memcpy(scratch, &total, sizeof(total));
    }
  }
}

}  // namespace intarsia::cpu
