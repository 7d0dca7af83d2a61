#include "backends/cpu/task.h"

#include "base/checked_math.h"

namespace intarsia::cpu {

Shape get_row_shape(const Shape& shape) {
  if (shape.empty()) return {1, 1, 1};
  const size_t row_axes = shape.size() - (shape.size() >= 4 ? 2 : 1);
  return {checked_product({shape.data(), row_axes}), shape.size() >= 4 ? shape[row_axes] : 1, shape.back()};
}

}  // namespace intarsia::cpu
