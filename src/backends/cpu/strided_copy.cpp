#include "backends/cpu/strided_copy.h"

#include <algorithm>
#include <cstdlib>

#include "base/aligned_buffer.h"
#include "base/checked_math.h"

namespace intarsia::cpu {
namespace {

struct PlannedAxis : kernels::CopyAxis {
  int64_t first_merged_size = 0;  ///< Nonzero only for the merged axis that starts with axis 0.
};

/// Returns the axes of size > 1 by decreasing destination stride, merging adjacent axes where both layouts allow.
std::vector<PlannedAxis> merge_axes(const Layout& from, const Layout& to, int64_t size) {
  std::vector<PlannedAxis> axes;
  axes.reserve(from.shape.size());
  for (size_t i = 0; i < from.shape.size(); ++i) {
    if (from.shape[i] > 1) axes.push_back({{from.shape[i], from.strides[i] * size, to.strides[i] * size}, i == 0});
  }
  std::ranges::sort(axes, std::greater(),
                    [](const PlannedAxis& axis) { return std::abs(axis.destination_stride_bytes); });
  for (size_t i = axes.size(); i-- > 1;) {
    PlannedAxis& outer = axes[i - 1];
    const PlannedAxis& inner = axes[i];
    if (inner.first_merged_size != 0 || outer.source_stride_bytes != inner.source_stride_bytes * inner.count ||
        outer.destination_stride_bytes != inner.destination_stride_bytes * inner.count) {
      continue;
    }
    outer = {{outer.count * inner.count, inner.source_stride_bytes, inner.destination_stride_bytes},
             outer.first_merged_size * inner.count};
    axes.erase(axes.begin() + i);
  }
  return axes;
}

}  // namespace

StridedCopy::StridedCopy(const Layout& from, const Layout& to, int64_t element_size, const kernels::Kernels& kernels)
    : element_size_(element_size) {
  std::vector<PlannedAxis> axes = merge_axes(from, to, element_size);
  // Move the source's contiguous axis next to the destination's, so that the two form a 2-D transpose.
  if (axes.size() > 2 && axes.back().source_stride_bytes != 0) {
    const auto contiguous =
        std::ranges::find(axes.begin(), axes.end() - 1, element_size, &PlannedAxis::source_stride_bytes);
    if (contiguous != axes.end() - 1) std::rotate(contiguous, contiguous + 1, axes.end() - 1);
  }
  for (const auto member : {&kernels::CopyBlock::columns, &kernels::CopyBlock::rows, &kernels::CopyBlock::planes}) {
    if (axes.empty()) break;
    block_.*member = axes.back();
    if (axes.back().first_merged_size != 0) {
      first_in_block_ = member;
      first_merged_size_ = axes.back().first_merged_size;
    }
    axes.pop_back();
  }
  for (const PlannedAxis& axis : axes) {
    if (axis.first_merged_size != 0) {
      first_in_outer_ = outer_.size();
      first_merged_size_ = axis.first_merged_size;
    }
    outer_.push_back(axis);
  }
  function_ = kernels.copy.select_kernel(block_, element_size);
}

void StridedCopy::run_outer(size_t axis, const std::byte* from, std::byte* to, const kernels::CopyBlock& block,
                            int64_t count) const {
  if (axis == outer_.size()) return function_(from, to, block);
  const kernels::CopyAxis& outer = outer_[axis];
  const int64_t dim_size = axis == first_in_outer_ ? count * first_merged_size_ : outer.count;
  for (int64_t i = 0; i < dim_size; ++i) {
    run_outer(axis + 1, from + i * outer.source_stride_bytes, to + i * outer.destination_stride_bytes, block, count);
  }
}

int64_t StridedCopy::row_multiple() const {
  if (!first_in_block_) return 1;
  const kernels::CopyAxis& first = block_.*first_in_block_;
  const bool is_vectorized_axis =
      first.source_stride_bytes == element_size_ || first.destination_stride_bytes == element_size_;
  return is_vectorized_axis ? ceil_div(buffer_alignment, first_merged_size_ * element_size_) : 1;
}

double StridedCopy::cycles_per_element() const {
  const bool is_contiguous_or_broadcast =
      block_.columns.source_stride_bytes == 0 || block_.columns.source_stride_bytes == element_size_;
  const double cycles_per_byte = is_contiguous_or_broadcast ? 1.0 / 16 : 1.0 / 8;
  return cycles_per_byte * static_cast<double>(element_size_) + 2.0 / static_cast<double>(block_.columns.count);
}

}  // namespace intarsia::cpu
