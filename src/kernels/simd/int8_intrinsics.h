#pragma once

#include "kernels/quantization/int8.h"
#include "kernels/simd/masked_load_store.h"

/// Integer instructions that Highway 1.0.3 does not provide.
namespace intarsia::kernels::INTARSIA_ISA {

inline constexpr hn::ScalableTag<int32_t> i32_tag;
inline constexpr hn::ScalableTag<int16_t> i16_tag;
inline constexpr hn::ScalableTag<uint8_t> u8_tag;
using Int32s = hn::Vec<hn::ScalableTag<int32_t>>;
using Int16s = hn::Vec<hn::ScalableTag<int16_t>>;
using Uint8s = hn::Vec<hn::ScalableTag<uint8_t>>;

#if HWY_ARCH_ARM
HWY_INLINE Int32s accumulate_int16_dot_product(Int32s input, Int32s weights, Int32s accumulator) {
  const int16x8_t x = vreinterpretq_s16_s32(input.raw);
  const int16x8_t w = vreinterpretq_s16_s32(weights.raw);
  return accumulator + Int32s(vpaddq_s32(vmull_s16(vget_low_s16(x), vget_low_s16(w)), vmull_high_s16(x, w)));
}
#endif

#if defined(__AVX512VNNI__)
#define INTARSIA_HAS_INT8_DOT_PRODUCT 1

/// Accumulates the dot product of each lane's `ElementSize`-byte elements. Uses asm because GCC copies the accumulator
/// before and after the intrinsic.
template <int ElementSize>
HWY_INLINE Int32s accumulate_dot_product(Int32s input, Int32s weights, Int32s accumulator) {
  if constexpr (ElementSize == 1) {  // NOLINT(bugprone-branch-clone): the check ignores the text of asm statements.
    asm("vpdpbusd %2, %1, %0" : "+v"(accumulator.raw) : "v"(input.raw), "v"(weights.raw));
  } else {
    asm("vpdpwssd %2, %1, %0" : "+v"(accumulator.raw) : "v"(input.raw), "v"(weights.raw));
  }
  return accumulator;
}
#elif defined(__ARM_FEATURE_DOTPROD)
#define INTARSIA_HAS_INT8_DOT_PRODUCT 1

template <int ElementSize>
HWY_INLINE Int32s accumulate_dot_product(Int32s input, Int32s weights, Int32s accumulator) {
  if constexpr (ElementSize == 2) return accumulate_int16_dot_product(input, weights, accumulator);
  return Int32s(vdotq_s32(accumulator.raw, vreinterpretq_s8_s32(input.raw), vreinterpretq_s8_s32(weights.raw)));
}
#else
#define INTARSIA_HAS_INT8_DOT_PRODUCT 0

template <int ElementSize>
HWY_INLINE Int32s accumulate_dot_product(Int32s input, Int32s weights, Int32s accumulator) {
  static_assert(ElementSize > 1);
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
  // One volatile statement: GCC otherwise keeps several products live at once, and spills accumulators.
  asm volatile("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0"
               : "+v"(accumulator.raw), "=v"(weights.raw)
               : "v"(input.raw), "v"(weights.raw));
  return accumulator;
#elif HWY_ARCH_X86
  return pin_to_register(accumulator + Int32s{_mm_madd_epi16(input.raw, weights.raw)});
#else
  return accumulate_int16_dot_product(input, weights, accumulator);
#endif
}
#endif

inline constexpr bool has_int8_dot_product = INTARSIA_HAS_INT8_DOT_PRODUCT;

/// Rounds to nearest, ties to even. `values` must be in the int32 range.
HWY_INLINE Int32s round_to_int32(Floats values) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
  return {_mm512_cvtps_epi32(values.raw)};
#elif HWY_TARGET == HWY_AVX2
  return {_mm256_cvtps_epi32(values.raw)};
#else
  return hn::NearestInt(values);
#endif
}

/// Result lane i is lane `get_index(i)` of `bytes`. Compensates for x86 packing and interleaving per 16-byte block.
template <typename GetIndex>
HWY_INLINE Uint8s permute_lanes(Uint8s bytes, GetIndex get_index) {
  if constexpr (lanes == 4) return bytes;
  const auto indices = hn::IndicesFromVec(i32_tag, get_index(hn::Iota(i32_tag, 0)));
  return hn::BitCast(u8_tag, hn::TableLookupLanes(hn::BitCast(i32_tag, bytes), indices));
}

inline constexpr int vector_blocks_log2 = lanes == 16 ? 2 : lanes == 8 ? 1 : 0;

/// Adds `zero_point` to four vectors and packs them, in order, with saturation to uint8.
HWY_INLINE Uint8s narrow_to_bytes(Int32s a, Int32s b, Int32s c, Int32s d, Int16s zero_point) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
  const auto int16s = [&](Int32s x, Int32s y) {
    return hn::SaturatedAdd(Int16s{_mm512_packs_epi32(x.raw, y.raw)}, zero_point);
  };
  const Uint8s packed{_mm512_packus_epi16(int16s(a, b).raw, int16s(c, d).raw)};
#elif HWY_TARGET == HWY_AVX2
  const auto int16s = [&](Int32s x, Int32s y) {
    return hn::SaturatedAdd(Int16s{_mm256_packs_epi32(x.raw, y.raw)}, zero_point);
  };
  const Uint8s packed{_mm256_packus_epi16(int16s(a, b).raw, int16s(c, d).raw)};
#else
  const auto half = [&](Int32s x, Int32s y) {
    const hn::Half<decltype(i16_tag)> narrow;
    const Int16s int16s = hn::Combine(i16_tag, hn::DemoteTo(narrow, y), hn::DemoteTo(narrow, x));
    return hn::DemoteTo(hn::Half<decltype(u8_tag)>(), hn::SaturatedAdd(int16s, zero_point));
  };
  const Uint8s packed = hn::Combine(u8_tag, half(c, d), half(a, b));
#endif
  return permute_lanes(packed, [](Int32s i) {
    return hn::ShiftLeft<2>(i & hn::Set(i32_tag, lanes / 4 - 1)) + hn::ShiftRight<vector_blocks_log2>(i);
  });
}

/// Loads the first `count` bytes of a vector (possibly zero) and zeroes the rest. Accesses no other memory.
template <typename Tag>
class ByteMask {
 public:
  ByteMask() = default;
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
  HWY_INLINE explicit ByteMask(int64_t count) : mask_(hn::FirstN(Tag(), count & 0xff)) {}
  HWY_INLINE hn::Vec<Tag> load(const uint8_t* src) const { return hn::MaskedLoad(mask_, Tag(), src); }

 private:
  hn::Mask<Tag> mask_;
#else
  HWY_INLINE explicit ByteMask(int64_t count) : count_(count) {}
  HWY_INLINE hn::Vec<Tag> load(const uint8_t* src) const {
    if (HWY_LIKELY(count_ == hn::MaxLanes(Tag()))) return hn::LoadU(Tag(), src);
    // Avoids memcpy: a call would spill the enclosing loop's registers.
    auto bytes = hn::Zero(Tag());
    for (int64_t i = count_ - 1; i >= 0; --i) bytes = hn::InsertLane(hn::ShiftLeftLanes<1>(Tag(), bytes), 0, src[i]);
    return bytes;
  }

 private:
  int64_t count_;
#endif
};

/// Stores the first `count` bytes of one `PartBytes`-sized part of a vector. Accesses no other memory.
template <int PartBytes>
class MaskedByteStore {
 public:
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
  HWY_INLINE explicit MaskedByteStore(int64_t count) : mask_(~uint64_t{0} >> (64 - count)) {}
  HWY_INLINE void store(Uint8s bytes, int part, std::byte* dst) const {
    if constexpr (PartBytes == 64) {
      _mm512_mask_storeu_epi8(dst, mask_, bytes.raw);
    } else if constexpr (PartBytes == 32) {
      const __m256i half = part == 0 ? _mm512_castsi512_si256(bytes.raw) : _mm512_extracti64x4_epi64(bytes.raw, 1);
      _mm256_mask_storeu_epi8(dst, static_cast<__mmask32>(mask_), half);
    } else {
      const __m128i quarter = part == 0   ? _mm512_castsi512_si128(bytes.raw)
                              : part == 1 ? _mm512_extracti32x4_epi32(bytes.raw, 1)
                              : part == 2 ? _mm512_extracti32x4_epi32(bytes.raw, 2)
                                          : _mm512_extracti32x4_epi32(bytes.raw, 3);
      _mm_mask_storeu_epi8(dst, static_cast<__mmask16>(mask_), quarter);
    }
  }

 private:
  __mmask64 mask_;
#else
  HWY_INLINE explicit MaskedByteStore(int64_t count) : count_(count) {}
  HWY_INLINE void store(Uint8s bytes, int part, std::byte* dst) const {
    HWY_ALIGN uint8_t buffer[4 * lanes];
    hn::Store(bytes, u8_tag, buffer);
    if (HWY_LIKELY(count_ == PartBytes)) return hwy::CopyBytes<PartBytes>(buffer + part * PartBytes, dst);
    std::memcpy(dst, buffer + part * PartBytes, count_);
  }

 private:
  int64_t count_;
#endif
};

}  // namespace intarsia::kernels::INTARSIA_ISA
