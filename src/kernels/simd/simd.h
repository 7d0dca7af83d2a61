#pragma once

#include <hwy/highway.h>

#include <cstdint>

/// Files that include this header are compiled once per instruction set, in a namespace named after it. They must not
/// call an external template or inline function that may be emitted out of line (std::vector, std::sort): the linker
/// keeps one copy for the whole library, which might be the one compiled for the widest instruction set.

/// Fully unrolls a constant-length loop, which is required for arrays of vectors to be allocated to registers.
#define INTARSIA_UNROLL _Pragma("GCC unroll 32")

namespace intarsia::kernels::INTARSIA_ISA {

namespace hn = hwy::HWY_NAMESPACE;

inline constexpr hn::ScalableTag<float> f32;
using Floats = hn::Vec<hn::ScalableTag<float>>;
inline constexpr int lanes = hn::MaxLanes(f32);
inline constexpr int vector_registers = HWY_ARCH_X86 && lanes < 16 ? 16 : 32;

HWY_INLINE Floats load(const float* src) { return hn::LoadU(f32, src); }
HWY_INLINE void store(Floats values, float* dst) { hn::StoreU(values, f32, dst); }
HWY_INLINE Floats splat(float value) { return hn::Set(f32, value); }

HWY_INLINE constexpr int64_t min(int64_t a, int64_t b) { return a < b ? a : b; }
HWY_INLINE constexpr int64_t max(int64_t a, int64_t b) { return a < b ? b : a; }

}  // namespace intarsia::kernels::INTARSIA_ISA
