#pragma once

#include <cstring>

#include "kernels/simd/intrinsics.h"

/// Masked loads and stores like `LaneMask`, for any element type and vector width.
namespace intarsia::kernels::INTARSIA_ISA {

template <typename Tag>
HWY_INLINE hn::Vec<Tag> load_first(Tag tag, const hn::TFromD<Tag>* src, int64_t count) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
  return hn::MaskedLoad(hn::FirstN(tag, count), tag, src);
#else
  hn::TFromD<Tag> padded[hn::MaxLanes(Tag())] = {};
  std::memcpy(padded, src, count * sizeof(*src));
  return hn::LoadU(tag, padded);
#endif
}

template <typename Tag>
HWY_INLINE void store_first(hn::Vec<Tag> values, Tag tag, hn::TFromD<Tag>* dst, int64_t count) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
  hn::BlendedStore(values, hn::FirstN(tag, count), tag, dst);
#else
  hn::TFromD<Tag> padded[hn::MaxLanes(Tag())];
  hn::StoreU(values, tag, padded);
  std::memcpy(dst, padded, count * sizeof(*dst));
#endif
}

}  // namespace intarsia::kernels::INTARSIA_ISA
