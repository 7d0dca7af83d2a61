#pragma once

#include "backends/cpu/schedule/buffer_uses.h"

namespace intarsia::cpu {

/// One kernel call in a band. `task` is relative to the band's first task.
struct KernelCall {
  int32_t task;
  Range rows;
};

/// A band is a depth-first tiling of consecutive tasks: they run interleaved, a few rows per call, so that their
/// intermediate tensors are never fully materialized.
///
/// Each thread runs the whole band for its own range of output rows, with private ring buffers. Halo rows shared by two
/// threads are computed by both, so threads never synchronize or transfer rows between caches.
struct Band {
  struct Ring {
    BufferId buffer;
    int64_t rows;
    int64_t row_bytes;
    std::vector<int64_t> first_rows;  ///< One per thread.
  };

  Range tasks;
  std::vector<std::vector<KernelCall>> thread_calls;  ///< Empty for a single-task band.
  std::vector<Ring> rings;
};

/// Whether `buffer` can be a ring buffer in any band that contains all its `uses`.
bool can_be_ring(const TaskList::Buffer& buffer, std::span<const BufferUse> uses);

/// Whether `later` depends on `earlier`, for two uses of the same buffer. Two writes never overlap unless the later
/// task also reads what it overwrites.
inline bool has_dependency(const BufferUse& earlier, const BufferUse& later) {
  return earlier.task != later.task && earlier.is_write != later.is_write;
}

/// Returns the buffer rows that `use` accesses while `task` computes `rows`.
Range get_accessed_rows(const Task& task, const BufferUse& use, Range rows);

/// Splits `range` into `parts` as evenly as possible, in multiples of `multiple`, and returns the one at index `part`.
Range split_range(Range range, int64_t multiple, int64_t part, int64_t parts);

/// Returns the rows of task `index` that `thread` computes, given in `later` its rows of the band's later tasks. If
/// those tasks read the task's output, these are the rows that they read; otherwise an even share.
Range get_thread_rows(const TaskList& list, const BufferUses& uses, int64_t index, std::span<const Range> later,
                      int64_t thread, int64_t thread_count);

/// Orders the calls of `tasks`, with `heights[task]` rows per call, and sizes the ring buffers. Dependent uses must
/// have the same row layout and, if `thread_count` > 1, must be of a ring buffer.
Band plan_band(const TaskList& list, const BufferUses& uses, Range tasks, std::span<const int64_t> heights,
               int64_t thread_count);

}  // namespace intarsia::cpu
