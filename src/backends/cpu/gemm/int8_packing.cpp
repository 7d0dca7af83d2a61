#include "backends/cpu/gemm/int8_packing.h"

#include <algorithm>
#include <tuple>

#include "base/checked_math.h"

namespace intarsia::cpu {

Int8PanelPacker::Int8PanelPacker(const WeightSource& layout, ops::QuantizedType weights, bool use_dot_product,
                                 const kernels::Kernels& kernels)
    : layout_(layout),
      weights_(std::move(weights)),
      element_size_(use_dot_product ? 1 : 2),
      run_bytes_(round_up(layout.contiguous_k * element_size_, kernels::lane_bytes)),
      kernels_(kernels) {}

int64_t Int8PanelPacker::panel_bytes(int64_t column_count) const {
  return checked_mul(packed_column_bytes(), round_up(column_count, kernels_.lanes));
}

int64_t Int8PanelPacker::scratch_bytes() const {
  const int64_t column_count = std::min<int64_t>(layout_.n, kernels_.gemm.nr);
  return round_up(checked_mul(column_count, packed_column_bytes() + layout_.k), buffer_alignment);
}

void Int8PanelPacker::gather_columns(const std::byte* data, int64_t column_count, std::byte* dst) const {
  const auto [k_size, k_stride, n_stride, taps] =
      std::tuple(layout_.k, layout_.k_stride, layout_.n_stride, layout_.taps);
  const int64_t channels = k_size / taps;
  // Few enough rows of a row-major matrix that their cache lines stay resident from one column to the next.
  constexpr int64_t block_size = 64;
  for (int64_t first = 0; first < channels; first += block_size) {
    const int64_t count = std::min(block_size, channels - first);
    for (int64_t column = 0; column < column_count; ++column) {
      for (int64_t tap = 0; tap < taps; ++tap) {
        const std::byte* src = data + column * n_stride + (first * taps + tap) * k_stride;
        std::byte* destination = dst + column * k_size + tap * channels + first;
        for (int64_t c = 0; c < count; ++c) destination[c] = src[c * taps * k_stride];
      }
    }
  }
}

void Int8PanelPacker::pack(const std::byte* data, int64_t first_column, int64_t column_count, std::byte* scratch,
                           std::byte* panel, int64_t* column_sums) const {
  const int64_t k_size = layout_.k;
  const std::byte* ordered_weights = data + first_column * layout_.n_stride;
  int64_t stride = layout_.n_stride;
  if (layout_.taps > 1 || layout_.k_stride != 1) {
    gather_columns(ordered_weights, column_count, scratch + column_count * packed_column_bytes());
    ordered_weights = scratch + column_count * packed_column_bytes();
    stride = k_size;
  }
  if (run_bytes_ > layout_.contiguous_k * element_size_) std::memset(scratch, 0, column_count * packed_column_bytes());

  const auto type_min = static_cast<int32_t>(weights_.min_value());
  const std::vector<int32_t>& zero_points = weights_.quantization->zero_points;
  const kernels::Segment full_column{0, k_size};
  for (int64_t column = 0; column < column_count; ++column, ordered_weights += stride) {
    const int32_t unsigned_zero_point = zero_points[(first_column + column) % zero_points.size()] - type_min;
    kernels_.int8.convert_operand(
        ordered_weights, scratch + column * packed_column_bytes(),
        {k_size / layout_.contiguous_k, layout_.contiguous_k, layout_.contiguous_k, run_bytes_},
        element_size_ == 1 ? kernels::OperandConversion{1, 1, type_min + 128}
                           : kernels::OperandConversion{1, 2, -type_min, unsigned_zero_point});
    if (!column_sums) continue;
    int32_t total = 0;
    kernels_.int8.sum_rows(ordered_weights, {.count = 1, .segments = &full_column, .segment_count = 1}, -type_min, 1,
                           &total);
    column_sums[column] = total - k_size * unsigned_zero_point;
  }
  // Each 32-bit lane is packed as if it were a float.
  const int64_t lane_count = packed_column_bytes() / kernels::lane_bytes;
  kernels_.gemm.pack(scratch, lane_count, 1, column_count, lane_count, reinterpret_cast<float*>(panel));
}

}  // namespace intarsia::cpu
