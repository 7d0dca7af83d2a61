#pragma once

#include "base/layout.h"
#include "kernels/copy/copy.h"
#include "kernels/dispatch.h"

namespace intarsia::cpu {

/// A copy between two layouts of the same shape, planned once and run on any range of the first axis.
class StridedCopy {
 public:
  /// The shape must have rank >= 1 and no zero dimension. The caller applies the layouts' offsets.
  StridedCopy(const Layout& from, const Layout& to, int64_t element_size, const kernels::Kernels& kernels);

  /// Copies `count` >= 1 indices of the first axis, starting at `from` and `to`. Never allocates.
  void run(const std::byte* from, std::byte* to, int64_t count) const {
    kernels::CopyBlock block = block_;
    if (first_in_block_) (block.*first_in_block_).count = count * first_merged_size_;
    outer_.empty() ? function_(from, to, block) : run_outer(0, from, to, block, count);
  }

  /// Preferred multiple for partitioning the first axis.
  int64_t row_multiple() const;
  /// Estimated cycles per element.
  double cycles_per_element() const;

 private:
  void run_outer(size_t axis, const std::byte* from, std::byte* to, const kernels::CopyBlock& block,
                 int64_t count) const;

  kernels::CopyFunction function_;
  kernels::CopyBlock block_;
  std::vector<kernels::CopyAxis> outer_;
  /// The location of the first axis (in `block_` or in `outer_`), and the size of the axes merged into it.
  kernels::CopyAxis kernels::CopyBlock::* first_in_block_ = nullptr;
  size_t first_in_outer_ = SIZE_MAX;
  int64_t first_merged_size_ = 1;
  int64_t element_size_;
};

}  // namespace intarsia::cpu
