#pragma once

#include <vector>

#include "kernels/gemm/gemm.h"

namespace intarsia::cpu {

/// The segments of a row of A, in packed-weight order, split into K blocks whose weights stay in cache across all rows.
class KBlocks {
 public:
  /// `width` is the maximum panel width.
  explicit KBlocks(int64_t width, int64_t kr = 1);

  /// Appends a contiguous run of `count` elements at `offset` from the start of the row.
  void append(int64_t offset, int64_t count);

  /// Runs `gemm` one K block at a time. `gemm.packed_b` must be a whole panel of `width` columns. If `prefetch`, each
  /// block prefetches the memory that follows its weights.
  void multiply(kernels::GemmParams gemm, int64_t width, bool prefetch, const kernels::GemmKernels& kernels) const;

 private:
  struct Block {
    int64_t first_segment;
    int64_t segment_count;
    int64_t k_size;
  };
  void append_aligned(int64_t offset, int64_t count);

  int64_t kr_;
  int64_t max_block_k_;
  std::vector<kernels::Segment> segments_;
  std::vector<Block> blocks_;
};

}  // namespace intarsia::cpu
