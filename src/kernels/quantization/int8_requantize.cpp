#include "kernels/quantization/int8_epilogue.h"

// Operand conversion, row sums, requantization and average pooling, and the int8 kernel table.
namespace intarsia::kernels::INTARSIA_ISA {
namespace {

template <typename From, typename To>
void convert_runs(const std::byte* src, std::byte* dst, const StridedRuns& runs, const OperandConversion& conversion) {
  const hn::ScalableTag<To> wide;
  const hn::Rebind<From, decltype(wide)> narrow;
  constexpr int64_t width = hn::MaxLanes(wide);
  const auto sign_xor = hn::Set(wide, conversion.sign_xor);
  const auto offset = hn::Set(wide, conversion.offset);
  const auto convert = [&](auto bits) {
    if constexpr (sizeof(From) < sizeof(To)) {
      return (hn::PromoteTo(wide, bits) ^ sign_xor) - offset;
    } else {
      return sizeof(To) == 1 ? bits ^ sign_xor : (bits ^ sign_xor) - offset;
    }
  };
  const auto [count, length, src_stride, dst_stride] = runs;
  for (int64_t run = 0; run < count; ++run, src += src_stride, dst += dst_stride) {
    const auto* source = reinterpret_cast<const From*>(src);
    auto* destination = reinterpret_cast<To*>(dst);
    if (length < width) {
      store_first(convert(load_first(narrow, source, length)), wide, destination, length);
      continue;
    }
    for (int64_t i = 0; i < length - width; i += width)
      hn::StoreU(convert(hn::LoadU(narrow, source + i)), wide, destination + i);
    hn::StoreU(convert(hn::LoadU(narrow, source + length - width)), wide, destination + length - width);
  }
}

void convert_operand(const std::byte* src, std::byte* dst, const StridedRuns& runs,
                     const OperandConversion& conversion) {
  if (conversion.size == 1) return convert_runs<uint8_t, uint8_t>(src, dst, runs, conversion);
  if (conversion.source_size == 1) return convert_runs<uint8_t, uint16_t>(src, dst, runs, conversion);
  convert_runs<uint16_t, uint16_t>(src, dst, runs, conversion);
}

void sum_byte_rows(const std::byte* a, const LhsLayout& arguments, int32_t sign_xor, int32_t factor,
                   int32_t* row_sums) {
  const LhsLayout a_layout = arguments;
  constexpr int64_t width = 4 * lanes;
  const hn::ScalableTag<uint64_t> u64_tag;
  const Uint8s sign_xors = hn::Set(u8_tag, sign_xor);
  const auto* outer_start = reinterpret_cast<const uint8_t*>(a);
  for (int64_t row = 0, inner_index = 0; row < a_layout.count; ++row) {
    const uint8_t* bytes = outer_start + inner_index * a_layout.stride;
    auto accumulator = hn::Zero(u64_tag);
    for (const Segment* segment = a_layout.segments; segment != a_layout.segments + a_layout.segment_count; ++segment) {
      int64_t k = segment->begin;
      for (; k + width < segment->end; k += width) accumulator += hn::SumsOf8(hn::LoadU(u8_tag, bytes + k) ^ sign_xors);
      const int64_t remainder = segment->end - k;
      accumulator += hn::SumsOf8(
          hn::IfThenElseZero(hn::FirstN(u8_tag, remainder), load_first(u8_tag, bytes + k, remainder) ^ sign_xors));
    }
    row_sums[row] =
        static_cast<int32_t>(hn::GetLane(hn::SumOfLanes(u64_tag, accumulator)) * static_cast<uint64_t>(factor));
    if (++inner_index == a_layout.inner_count) {
      inner_index = 0;
      outer_start += a_layout.outer_stride;
    }
  }
}

/// Stores vectors of scaled accumulators in any output type except int32.
class ScaledWriter {
 public:
  HWY_INLINE explicit ScaledWriter(const Requantizer& requantizer)
      : size_(requantizer.output == DataType::float32                                         ? 4
              : requantizer.output == DataType::int8 || requantizer.output == DataType::uint8 ? 1
                                                                                              : 2),
        low_(splat(static_cast<float>(requantizer.low - requantizer.zero_point))),
        high_(splat(static_cast<float>(requantizer.high - requantizer.zero_point))),
        zero_point_(hn::Set(i32_tag, requantizer.zero_point)) {}

  /// Writes `count` elements starting at `index`.
  HWY_INLINE void write(Floats scaled, std::byte* dst, int64_t index, int64_t count) const {
    if (size_ == 4) return LaneMask(count).store(scaled, reinterpret_cast<float*>(dst) + index);
    const Int32s quantized = round_to_int32(hn::Min(hn::Max(scaled, low_), high_)) + zero_point_;
    size_ == 1 ? store_low_bits(quantized, reinterpret_cast<uint8_t*>(dst) + index, count)
               : store_low_bits(quantized, reinterpret_cast<uint16_t*>(dst) + index, count);
  }

 private:
  template <typename Bits>
  HWY_INLINE static void store_low_bits(Int32s quantized, Bits* dst, int64_t count) {
    const hn::Rebind<Bits, decltype(i32_tag)> narrow;
    const auto bits = hn::TruncateTo(narrow, hn::BitCast(hn::ScalableTag<uint32_t>(), quantized));
    count == lanes ? hn::StoreU(bits, narrow, dst) : store_first(bits, narrow, dst, count);
  }

  int size_;
  Floats low_, high_;
  Int32s zero_point_;
};

void requantize_matrix(const void* acc, bool is_float, int64_t row_count, int64_t column_count, int64_t stride,
                       const QuantizedOutput& output) {
  const ScaledWriter writer(output.requantizer);
  const float* multipliers = output.requantizer.multipliers;
  const auto* src = static_cast<const int32_t*>(acc);
  std::byte* dst = output.data;
  for (; row_count > 0; --row_count, src += stride, dst += output.stride_bytes) {
    for (int64_t c = 0; c < column_count; c += lanes) {
      const Int32s bits = hn::LoadU(i32_tag, src + c);
      const Floats values = is_float ? hn::BitCast(f32, bits) : hn::ConvertTo(f32, bits);
      writer.write(values * load(multipliers + c), dst, c, min(column_count - c, lanes));
    }
  }
}

template <typename Quantized>
void average_windows(const PoolParams& pool, const QuantizedAveragePoolParams& average) {
  const hn::Rebind<Quantized, decltype(i32_tag)> input_tag;
  const ScaledWriter writer(average.requantizer);
  const Int32s initial = hn::Set(i32_tag, static_cast<int32_t>(-pool.row_count * pool.taps * average.zero_point));
  const Floats divisor = splat(average.divisor);
  const Floats multiplier = splat(average.requantizer.multipliers[0]);
  for (int64_t pixel = 0; pixel < pool.pixels; ++pixel) {
    for (int64_t c = 0; c < pool.channels; c += lanes) {
      const int64_t count = min(pool.channels - c, lanes);
      Int32s sum = initial;
      for (int64_t row = 0; row < pool.row_count; ++row) {
        const Quantized* tap =
            reinterpret_cast<const Quantized*>(pool.rows[row]) + pool.first_tap_offset + pixel * pool.input_stride + c;
        for (int64_t remaining = pool.taps; remaining > 0; --remaining, tap += pool.tap_stride) {
          sum += hn::PromoteTo(i32_tag, count == lanes ? hn::LoadU(input_tag, tap) : load_first(input_tag, tap, count));
        }
      }
      writer.write(hn::ConvertTo(f32, sum) / divisor * multiplier, pool.output, pixel * pool.output_stride + c, count);
    }
  }
}

void compute_quantized_average_pool(const PoolParams& pool, const QuantizedAveragePoolParams& average) {
  switch (average.input) {
    case DataType::int8: return average_windows<int8_t>(pool, average);
    case DataType::uint8: return average_windows<uint8_t>(pool, average);
    case DataType::int16: return average_windows<int16_t>(pool, average);
    default: return average_windows<uint16_t>(pool, average);
  }
}

}  // namespace

extern constinit const Int8Kernels int8_kernels = {
    .int16_path = {multiply_int8_panel<2>, convolve_int8_depthwise<2>},
    .dot_product_path = has_int8_dot_product ? Int8PathKernels{multiply_int8_panel<1>, convolve_int8_depthwise<1>,
                                                               convolve_int8_depthwise_3x3}
                                             : Int8PathKernels{},
    .convert_operand = convert_operand,
    .sum_rows = sum_byte_rows,
    .requantize = requantize_matrix,
    .average_pool = compute_quantized_average_pool,
};

}  // namespace intarsia::kernels::INTARSIA_ISA
