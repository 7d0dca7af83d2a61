#pragma once

#include "kernels/gemm/gemm.h"
#include "kernels/simd/intrinsics.h"

namespace intarsia::kernels::INTARSIA_ISA {

/// Reads the rows of A sequentially.
class RowReader {
 public:
  HWY_INLINE RowReader(const float* a, const LhsLayout& layout) : layout_(layout), outer_start_(a) {}

  /// Calls `consume(k, values)` for each vector of the next row, in order. A segment's last vector is zero-padded.
  template <typename Consume>
  HWY_INLINE void read_row(const Consume& consume) {
    const float* row = outer_start_ + inner_index_ * layout_.stride;
    if (++inner_index_ == layout_.inner_count) {
      inner_index_ = 0;
      outer_start_ += layout_.outer_stride;
    }
    int64_t k_offset = 0;
    for (const Segment* segment = layout_.segments; segment != layout_.segments + layout_.segment_count; ++segment) {
      const float* src = row + segment->begin;
      const int64_t length = segment->end - segment->begin;
      int64_t k = 0;
      for (; k + lanes <= length; k += lanes) consume(k_offset + k, load(src + k));
      if (k < length) consume(k_offset + k, LaneMask(length - k).load(src + k));
      k_offset += length;
    }
  }

 private:
  LhsLayout layout_;
  const float* outer_start_;
  int64_t inner_index_ = 0;
};

}  // namespace intarsia::kernels::INTARSIA_ISA
