#pragma once

#include <cstddef>
#include <cstdint>

namespace intarsia::kernels {

struct CopyAxis {
  int64_t count = 1;
  int64_t source_stride_bytes = 0;
  int64_t destination_stride_bytes = 0;
};

/// The three nested axes of a strided copy. Each count must be positive.
struct CopyBlock {
  CopyAxis planes;
  CopyAxis rows;
  CopyAxis columns;
};

/// `src` and `dst` must not overlap.
using CopyFunction = void (*)(const std::byte* src, std::byte* dst, const CopyBlock& block);

/// For each row, gathers `count` runs of `run_bytes` from `offsets_bytes` in the source, and stores them
/// `destination_stride_bytes` apart.
struct GatherParams {
  const int64_t* offsets_bytes = nullptr;
  int64_t count = 0;
  int64_t run_bytes = 0;
  int64_t destination_stride_bytes = 0;
  CopyAxis rows;
};

struct CopyKernels {
  /// Returns the fastest kernel for the strides of `block`, valid for any counts. Best when `columns` is contiguous in
  /// the destination, and `columns` or `rows` is contiguous in the source.
  CopyFunction (*select_kernel)(const CopyBlock& block, int64_t element_size);
  void (*gather)(const std::byte* src, std::byte* dst, const GatherParams& params);
};

}  // namespace intarsia::kernels
