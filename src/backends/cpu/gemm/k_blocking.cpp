#include "backends/cpu/gemm/k_blocking.h"

#include "base/checked_math.h"

namespace intarsia::cpu {
namespace {

// 128 KiB. With the prefetched next block, this is a quarter to a half of L2.
constexpr int64_t max_block_weights = 32 << 10;

}  // namespace

KBlocks::KBlocks(int64_t width, int64_t kr) : kr_(kr), max_block_k_(max_block_weights / width / kr * kr) {}

void KBlocks::append(int64_t offset, int64_t count) {
  append_aligned(offset, count / kr_ * kr_);
  if (count % kr_ != 0) append_aligned(offset + count - kr_, kr_);
}

void KBlocks::append_aligned(int64_t offset, int64_t count) {
  for (int64_t chunk_count = ceil_div(count, max_block_k_); chunk_count > 0; --chunk_count) {
    const int64_t length = count / kr_ / chunk_count * kr_;
    if (blocks_.empty() || blocks_.back().k_size + length > max_block_k_) {
      blocks_.push_back({std::ssize(segments_), 0, 0});
    }
    Block& block = blocks_.back();
    if (block.segment_count > 0 && segments_.back().end == offset) {
      segments_.back().end += length;
    } else {
      segments_.push_back({offset, offset + length});
      ++block.segment_count;
    }
    block.k_size += length;
    offset += length;
    count -= length;
  }
}

void KBlocks::multiply(kernels::GemmParams gemm, int64_t width, bool prefetch,
                       const kernels::GemmKernels& kernels) const {
  const kernels::ClampRange clamp = gemm.clamp;
  gemm.kr = kr_;
  for (const Block& block : blocks_) {
    const float* next_weights = gemm.packed_b + block.k_size * width;
    gemm.a_layout.segments = &segments_[block.first_segment];
    gemm.a_layout.segment_count = block.segment_count;
    gemm.clamp = &block == &blocks_.back() ? clamp : kernels::ClampRange{};
    gemm.prefetch_address = prefetch ? next_weights : nullptr;
    gemm.prefetch_bytes = block.k_size * width * int64_t{sizeof(float)};
    kernels.multiply(gemm);
    gemm.packed_b = next_weights;
    gemm.bias = nullptr;
    gemm.residual = gemm.c;
    gemm.residual_stride = gemm.c_stride;
  }
}

}  // namespace intarsia::cpu
