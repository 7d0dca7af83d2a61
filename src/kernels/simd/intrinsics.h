#pragma once

#include "kernels/simd/simd.h"

/// Float instructions and compiler hints that Highway 1.0.3 does not provide.
namespace intarsia::kernels::INTARSIA_ISA {

/// Masked loads and stores of the first `count` floats of a vector, for count in [1, lanes].
class LaneMask {
 public:
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
  HWY_INLINE explicit LaneMask(int64_t count) : mask_(static_cast<__mmask16>((1U << count) - 1)) {}
  HWY_INLINE Floats load(const float* src) const { return {_mm512_maskz_loadu_ps(mask_, src)}; }
  HWY_INLINE void store(Floats values, float* dst) const { _mm512_mask_storeu_ps(dst, mask_, values.raw); }

 private:
  __mmask16 mask_;
#else
  HWY_INLINE explicit LaneMask(int64_t count) : count_(count) {}
  HWY_INLINE Floats load(const float* src) const {
    return HWY_LIKELY(count_ == lanes) ? hn::LoadU(f32, src) : load_partial(src, count_);
  }
  HWY_INLINE void store(Floats values, float* dst) const {
    HWY_LIKELY(count_ == lanes) ? hn::StoreU(values, f32, dst) : store_partial(values, dst, count_);
  }

 private:
#if HWY_TARGET == HWY_AVX2
  HWY_INLINE static Floats load_partial(const float* src, int64_t count) {
    return {_mm256_maskload_ps(src, _mm256_castps_si256(hn::FirstN(f32, count).raw))};
  }
  HWY_INLINE static void store_partial(Floats values, float* dst, int64_t count) {
    _mm256_maskstore_ps(dst, _mm256_castps_si256(hn::FirstN(f32, count).raw), values.raw);
  }
#else
  static_assert(lanes == 4);
  HWY_INLINE static Floats load_partial(const float* src, int64_t count) {
    const float padded[] = {src[0], count > 1 ? src[1] : 0, count > 2 ? src[2] : 0, 0};
    return hn::LoadU(f32, padded);
  }
  HWY_INLINE static void store_partial(Floats values, float* dst, int64_t count) {
    dst[0] = hn::GetLane(values);
    if (count > 1) dst[1] = hn::ExtractLane(values, 1);
    if (count > 2) dst[2] = hn::ExtractLane(values, 2);
  }
#endif
  int64_t count_;
#endif
};

/// Clamps that propagate NaN in `x`. x86 returns the second operand if either is NaN; Highway on Arm would return the
/// non-NaN operand.
#if HWY_ARCH_X86
HWY_INLINE Floats clamp_min(Floats x, Floats low) { return hn::Max(low, x); }
HWY_INLINE Floats clamp_max(Floats x, Floats high) { return hn::Min(high, x); }
#else
HWY_INLINE Floats clamp_min(Floats x, Floats low) { return Floats(vmaxq_f32(x.raw, low.raw)); }
HWY_INLINE Floats clamp_max(Floats x, Floats high) { return Floats(vminq_f32(x.raw, high.raw)); }
#endif
HWY_INLINE Floats clamp(Floats x, Floats low, Floats high) { return clamp_max(clamp_min(x, low), high); }

/// Keeps a loaded vector in a register. Compilers otherwise reload it as a memory operand of each multiply-add.
template <typename Vector>
HWY_INLINE Vector pin_to_register(Vector vector) {
#if HWY_ARCH_X86
  asm("" : "+v"(vector.raw));
#endif
  return vector;
}

/// Optimization barrier for an integer or pointer. Compilers otherwise rewrite an incremented pointer as one multiply
/// and one extra register per use.
template <typename T>
HWY_INLINE T hide_from_optimizer(T value) {
  asm("" : "+r"(value));
  return value;
}

/// Prefetches a cache line into L2. `address` need not be valid.
HWY_INLINE void prefetch_to_l2(uintptr_t address) {
  __builtin_prefetch(reinterpret_cast<const void*>(address), 0, 2);  // NOLINT(performance-no-int-to-ptr)
}

}  // namespace intarsia::kernels::INTARSIA_ISA
