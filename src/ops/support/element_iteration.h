#pragma once

#include <array>

#include "base/layout.h"
#include "ir/shapes.h"
#include "ir/tensor.h"

/// Helpers for reference kernels to iterate over, compare and copy elements of any dtype.
namespace intarsia::ops {

/// Represents every value of every integer dtype, so that signed and unsigned arithmetic share one implementation.
__extension__ using WideInteger = __int128;

inline WideInteger load_wide_integer(ConstTensorRef x, int64_t index) {
  const int64_t bits = x.get_int64(index);
  return x.dtype() == DataType::uint64 ? WideInteger{static_cast<uint64_t>(bits)} : WideInteger{bits};
}

/// Returns the low 64 bits of a * b, which is all that an integer tensor can store.
inline WideInteger multiply_wrapping(WideInteger a, WideInteger b) {
  return static_cast<uint64_t>(a) * static_cast<uint64_t>(b);
}

/// Returns an int64 with the same ordering as the element. -0 equals +0, and NaN compares largest.
int64_t compute_sort_key(ConstTensorRef x, int64_t index);

/// Copies `count` consecutive elements between tensors of one element type.
inline void copy_element_range(ConstTensorRef source, int64_t from, TensorRef target, int64_t to, int64_t count = 1) {
  const size_t size = size_of(source.dtype());
  if (count > 0) std::memcpy(target.data() + to * size, source.data() + from * size, count * size);
}

/// Returns a contiguous copy of x whose axis i is axis `permutation[i]` of x.
TensorPtr copy_transposed(ConstTensorRef x, std::span<const int64_t> permutation);

/// A contiguous shape viewed as [outer, axis_size, inner].
struct AxisDecomposition {
  AxisDecomposition(const Shape& shape, int64_t axis);

  int64_t at(int64_t o, int64_t index, int64_t i) const { return (o * axis_size + index) * inner + i; }

  /// Calls `visit(o, i)` for each (outer, inner) index pair.
  template <typename Visit>
  void for_each_outer_inner(const Visit& visit) const {
    for (int64_t o = 0; inner > 0 && o < outer; ++o) {
      for (int64_t i = 0; i < inner; ++i) visit(o, i);
    }
  }

  int64_t outer;
  int64_t axis_size;
  int64_t inner;
};

/// Calls `visit(n, offsets)` for each row-major flat index n. All `layouts` must have the same shape.
template <size_t N, typename Visit>
void for_each_offset(std::array<Layout, N> layouts, const Visit& visit) {
  if (compute_dim_product(layouts[0].shape) == 0) return;
  coalesce_axes(layouts);
  const Shape& shape = layouts[0].shape;
  std::vector<int64_t> row(shape.size() - 1);
  int64_t n = 0;
  do {
    std::array<int64_t, N> offsets;
    for (size_t k = 0; k < N; ++k) {
      offsets[k] = layouts[k].offset;
      for (size_t axis = 0; axis < row.size(); ++axis) offsets[k] += row[axis] * layouts[k].strides[axis];
    }
    for (int64_t i = 0; i < shape.back(); ++i) {
      visit(n++, offsets);
      for (size_t k = 0; k < N; ++k) offsets[k] += layouts[k].strides.back();
    }
  } while (intarsia::increment_index(row, shape));
}

/// Returns the layout of contiguous `x` broadcast to `shape`.
inline Layout make_broadcast_layout(ConstTensorRef x, const Shape& shape) {
  return Layout::make_dense(x.shape()).broadcast_to(shape);
}

}  // namespace intarsia::ops
