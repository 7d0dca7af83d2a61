#pragma once

#include "backends/cpu/task.h"

namespace intarsia::cpu {

/// Reshapes views of the same shape so that work can be partitioned along their first axis. Returns true if that axis
/// is the rows of `get_row_shape`, which requires several rows and compatible strides. Otherwise coalesces the views.
bool partition_by_rows(std::span<BufferView> views);

/// Calls `body(first, count)` for each subrange of `rows` that has a constant stride in both operands.
template <typename Body>
void for_each_row_range(const kernels::RowBuffer& from, const kernels::RowBuffer& to, Range rows, const Body& body) {
  while (rows.begin < rows.end) {
    const int64_t end = to.get_contiguous_end(rows.begin, from.get_contiguous_end(rows.begin, rows.end));
    body(rows.begin, end - rows.begin);
    rows.begin = end;
  }
}

}  // namespace intarsia::cpu
