#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace intarsia {

/// Whether `strides` are those of a contiguous row-major tensor of `shape`, or empty. `element_size` is in the same
/// unit as `strides`. The stride of an axis of size 1 is ignored.
inline bool is_row_major(std::span<const int64_t> shape, std::span<const int64_t> strides, size_t element_size) {
  auto expected = static_cast<int64_t>(element_size);
  for (size_t axis = strides.size(); axis-- > 0; expected *= shape[axis]) {
    if (shape[axis] != 1 && strides[axis] != expected) return false;
  }
  return true;
}

/// Copies a tensor of `shape`. Strides are in bytes, and need not be multiples of `element_size`; empty strides mean
/// row-major. If both sides are row-major, they may overlap and nothing is allocated.
void copy_strided_tensor(std::span<const int64_t> shape, size_t element_size, const std::byte* source,
                         std::span<const int64_t> source_strides, std::byte* target,
                         std::span<const int64_t> target_strides);

}  // namespace intarsia
