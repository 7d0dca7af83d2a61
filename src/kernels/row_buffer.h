#pragma once

#include <cstddef>
#include <cstdint>

namespace intarsia::kernels {

/// Row addressing for a tensor that is stored either whole or in a ring buffer of its most recent rows.
struct RowBuffer {
  std::byte* base = nullptr;
  int64_t stride_bytes = 0;
  int64_t ring_size = 0;  ///< Row y is at index (y - first_row) % ring_size. Zero if not a ring buffer.
  int64_t first_row = 0;

  template <typename T>
  [[gnu::always_inline]] T* at(int64_t row) const {
    return reinterpret_cast<T*>(base + (ring_size ? (row - first_row) % ring_size : row) * stride_bytes);
  }

  /// Returns the end of the uniformly strided range that starts at `row`: the ring's wrap point, or `end` if earlier.
  [[gnu::always_inline]] int64_t get_contiguous_end(int64_t row, int64_t end) const {
    const int64_t wrap = ring_size ? row - (row - first_row) % ring_size + ring_size : end;
    return wrap < end ? wrap : end;
  }
};

}  // namespace intarsia::kernels
