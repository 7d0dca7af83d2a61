#pragma once

#include <optional>

#include "intarsia/types.h"

namespace intarsia {

/// The shape, strides and offset of a tensor in a buffer, in elements. A stride may be zero or negative.
struct Layout {
  Shape shape;
  std::vector<int64_t> strides;
  int64_t offset = 0;

  /// A contiguous row-major layout.
  static Layout make_dense(Shape shape);

  int64_t rank() const { return static_cast<int64_t>(shape.size()); }
  int64_t element_count() const;
  /// Whether the layout is contiguous and row-major, at any offset.
  bool is_dense() const;

  /// Axis i of the result is axis `permutation[i]` of this layout.
  Layout permute_axes(std::span<const int64_t> permutation) const;
  /// Selects `count` indices along `axis`, starting at `start`, with stride `step`.
  Layout slice_axis(int64_t axis, int64_t start, int64_t count, int64_t step = 1) const;
  /// Broadcasts to `target` by NumPy's rules. The shapes must be compatible.
  Layout broadcast_to(const Shape& target) const;
  /// A view of the same elements, in row-major order, with shape `target`. Empty if that would need a copy.
  std::optional<Layout> try_reshape(const Shape& target) const;

  bool operator==(const Layout&) const = default;
};

/// Removes axes of size 1, and merges adjacent axes that are contiguous in all of `layouts`, which must have equal
/// shapes. At least one axis remains.
void coalesce_axes(std::span<Layout> layouts);

/// Strided copy between two layouts of equal shape. Neither buffer needs to be aligned.
void copy_elements(const std::byte* source, const Layout& from, std::byte* target, const Layout& to,
                   size_t element_size);

}  // namespace intarsia
