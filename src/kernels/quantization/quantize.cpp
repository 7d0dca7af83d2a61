#include "kernels/elementwise/elementwise.h"
#include "kernels/simd/masked_load_store.h"
#include "kernels/simd/vector_math.h"

namespace intarsia::kernels::INTARSIA_ISA {
namespace {

/// A tag for `T` with as many lanes as a float vector.
template <typename T>
using FloatLanesTag = hn::Rebind<T, decltype(f32)>;

/// Applies `function` to `count` elements. The input and output tags have equal lane counts and any element types.
template <typename From, typename To, typename Function, typename... Operands>
HWY_INLINE void convert_all(From input_tag, To output_tag, std::byte* result, int64_t count, const Function& function,
                            Operands... operands) {
  using X = const hn::TFromD<From>*;
  auto* y = reinterpret_cast<hn::TFromD<To>*>(result);
  constexpr int64_t width = hn::MaxLanes(From());
  int64_t i = 0;
  for (; i + width <= count; i += width)
    hn::StoreU(function(hn::LoadU(input_tag, reinterpret_cast<X>(operands) + i)...), output_tag, y + i);
  if (i == count) return;
  store_first(function(load_first(input_tag, reinterpret_cast<X>(operands) + i, count - i)...), output_tag, y + i,
              count - i);
}

/// `Bits` is unsigned: after clamping, the low bits are the same for signed and unsigned output types.
template <typename Bits, bool Divides>
HWY_INLINE auto make_quantizer(const ElementwiseParams& parameters) {
  const hn::RebindToUnsigned<decltype(f32)> u32;
  return [u32, scale = splat(parameters.alpha), low = splat(static_cast<float>(parameters.low - parameters.zero_point)),
          high = splat(static_cast<float>(parameters.high - parameters.zero_point)),
          zero_point = hn::Set(u32, parameters.zero_point)](Floats x) {
    // On every instruction set, Max returns its second operand if the first is NaN.
    const Floats clamped = hn::Min(hn::Max(Divides ? x / scale : x * scale, low), high);
    return hn::TruncateTo(FloatLanesTag<Bits>(), hn::BitCast(u32, clamped + splat(rounding_bias)) + zero_point);
  };
}

HWY_INLINE auto make_dequantizer(float scale, int32_t zero_point) {
  return [scales = splat(scale), zero_points = hn::Set(i32, zero_point)](auto x) {
    return hn::ConvertTo(f32, hn::PromoteTo(i32, x) - zero_points) * scales;
  };
}

template <typename Bits, bool Divides>
HWY_FLATTEN void quantize_to(const std::byte* a, const std::byte* /*b*/, const std::byte* /*c*/, std::byte* result,
                             int64_t count, const ElementwiseParams& parameters) {
  convert_all(f32, FloatLanesTag<Bits>(), result, count, make_quantizer<Bits, Divides>(parameters), a);
}

template <typename Quantized>
HWY_FLATTEN void dequantize_from(const std::byte* a, const std::byte* /*b*/, const std::byte* /*c*/, std::byte* result,
                                 int64_t count, const ElementwiseParams& parameters) {
  convert_all(FloatLanesTag<Quantized>(), f32, result, count, make_dequantizer(parameters.alpha, parameters.zero_point),
              a);
}

template <typename Quantized>
HWY_FLATTEN void add_quantized(const std::byte* a, const std::byte* b, const std::byte* /*c*/, std::byte* result,
                               int64_t count, const ElementwiseParams& parameters) {
  using Bits = hwy::MakeUnsigned<Quantized>;
  const auto dequantize_a = make_dequantizer(parameters.operand_scales[0], parameters.operand_zero_points[0]);
  const auto dequantize_b = make_dequantizer(parameters.operand_scales[1], parameters.operand_zero_points[1]);
  const auto quantize = make_quantizer<Bits, true>(parameters);
  convert_all(
      FloatLanesTag<Quantized>(), FloatLanesTag<Bits>(), result, count,
      [&](auto x, auto y) { return quantize(dequantize_a(x) + dequantize_b(y)); }, a, b);
}

template <typename Index, typename Entry>
void look_up_scalar(const std::byte* a, const std::byte* b, const std::byte* /*c*/, std::byte* result, int64_t count,
                    const ElementwiseParams& /*parameters*/) {
  const auto* x = reinterpret_cast<const Index*>(a);
  const auto* table = reinterpret_cast<const Entry*>(b);
  auto* y = reinterpret_cast<Entry*>(result);
  _Pragma("GCC unroll 4") for (int64_t i = 0; i < count; ++i) y[i] = table[x[i]];
}

#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
/// Four registers hold the table as 128 pairs of entries. Each permute indexes two of the registers.
void look_up_bytes(const std::byte* a, const std::byte* b, const std::byte* /*c*/, std::byte* result, int64_t count,
                   const ElementwiseParams& /*parameters*/) {
  const hn::ScalableTag<uint8_t> bytes;
  const __m512i pairs[] = {_mm512_loadu_si512(b), _mm512_loadu_si512(b + 64), _mm512_loadu_si512(b + 128),
                           _mm512_loadu_si512(b + 192)};
  const auto load_pair = [&](__m512i index) {
    return _mm512_mask_blend_epi16(_mm512_test_epi16_mask(index, _mm512_set1_epi16(64)),
                                   _mm512_permutex2var_epi16(pairs[0], index, pairs[1]),
                                   _mm512_permutex2var_epi16(pairs[2], index, pairs[3]));
  };
  const auto pair_offset = hn::Iota(bytes, 0) & hn::Set(bytes, 14);
  const auto look_up = [&](auto x) {
    const auto entry = pair_offset | (x & hn::Set(bytes, 1));
    const __m512i even = _mm512_shuffle_epi8(load_pair(_mm512_srli_epi16(x.raw, 1)), entry.raw);
    return decltype(x){
        _mm512_mask_shuffle_epi8(even, 0xAAAAAAAAAAAAAAAA, load_pair(_mm512_srli_epi16(x.raw, 9)), entry.raw)};
  };
  convert_all(bytes, bytes, result, count, look_up, a);
}
#else
/// A shuffle indexes 16 bytes, so each of the 16 sub-tables is looked up and blended.
void look_up_bytes(const std::byte* a, const std::byte* b, const std::byte* /*c*/, std::byte* result, int64_t count,
                   const ElementwiseParams& /*parameters*/) {
  const hn::ScalableTag<uint8_t> bytes;
  const auto* table = reinterpret_cast<const uint8_t*>(b);
  const auto look_up = [&](auto x) {
    const auto low_nibble = x & hn::Set(bytes, 15);
    const auto high_nibble = hn::ShiftRight<4>(x);
    auto result_bytes = hn::Zero(bytes);
    INTARSIA_UNROLL
    for (int i = 0; i < 16; ++i) {
      const auto entries = hn::TableLookupBytes(hn::LoadDup128(bytes, table + 16 * i), low_nibble);
      result_bytes = hn::IfThenElse(high_nibble == hn::Set(bytes, i), entries, result_bytes);
    }
    return result_bytes;
  };
  convert_all(bytes, bytes, result, count, look_up, a);
}
#endif

template <bool Divides>
ElementwiseFn select_quantize(DataType output_type) {
  if (output_type == DataType::int8 || output_type == DataType::uint8) return quantize_to<uint8_t, Divides>;
  return output_type == DataType::int16 || output_type == DataType::uint16 ? quantize_to<uint16_t, Divides> : nullptr;
}

ElementwiseFn select_dequantize(DataType input_type) {
  switch (input_type) {
    case DataType::int8: return dequantize_from<int8_t>;
    case DataType::uint8: return dequantize_from<uint8_t>;
    case DataType::int16: return dequantize_from<int16_t>;
    case DataType::uint16: return dequantize_from<uint16_t>;
    default: return nullptr;
  }
}

ElementwiseFn select_add(DataType dtype) {
  return dtype == DataType::int8 ? add_quantized<int8_t> : dtype == DataType::uint8 ? add_quantized<uint8_t> : nullptr;
}

template <typename Index>
ElementwiseFn select_typed_lookup(size_t entry_size) {
  switch (entry_size) {
    case 1: return sizeof(Index) == 1 && lanes > 4 ? look_up_bytes : look_up_scalar<Index, uint8_t>;
    case 2: return look_up_scalar<Index, uint16_t>;
    case 4: return look_up_scalar<Index, uint32_t>;
    default: return nullptr;
  }
}

ElementwiseFn select_lookup(size_t index_size, size_t entry_size) {
  return index_size == 1 ? select_typed_lookup<uint8_t>(entry_size) : select_typed_lookup<uint16_t>(entry_size);
}

}  // namespace

extern constinit const QuantizationKernels quantization_kernels = {select_quantize<true>, select_quantize<false>,
                                                                   select_dequantize, select_add, select_lookup};

}  // namespace intarsia::kernels::INTARSIA_ISA
