#include "base/strided_copy.h"

#include <algorithm>
#include <cstring>
#include <functional>

#include "base/layout.h"

namespace intarsia {
namespace {

/// Converts `byte_strides` to a layout in units of `unit_size` bytes, with one more axis over the units of an element.
Layout make_unit_layout(std::span<const int64_t> shape, std::span<const int64_t> byte_strides, int64_t element_size,
                        int64_t unit_size) {
  Shape unit_shape(shape.begin(), shape.end());
  unit_shape.push_back(element_size / unit_size);
  Layout layout = Layout::make_dense(std::move(unit_shape));
  for (size_t axis = 0; axis < byte_strides.size(); ++axis) layout.strides[axis] = byte_strides[axis] / unit_size;
  return layout;
}

}  // namespace

void copy_strided_tensor(std::span<const int64_t> shape, size_t element_size, const std::byte* source,
                         std::span<const int64_t> source_strides, std::byte* target,
                         std::span<const int64_t> target_strides) {
  if (is_row_major(shape, source_strides, element_size) && is_row_major(shape, target_strides, element_size)) {
    std::memmove(target, source, std::ranges::fold_left(shape, element_size, std::multiplies<size_t>()));
    return;
  }
  const auto size = static_cast<int64_t>(element_size);
  const auto is_multiple = [size](int64_t stride) { return stride % size == 0; };
  // A field of packed records is copied bytewise.
  const int64_t unit_size =
      std::ranges::all_of(source_strides, is_multiple) && std::ranges::all_of(target_strides, is_multiple) ? size : 1;
  copy_elements(source, make_unit_layout(shape, source_strides, size, unit_size), target,
                make_unit_layout(shape, target_strides, size, unit_size), unit_size);
}

}  // namespace intarsia
