#include "ir/shapes.h"

#include <algorithm>

#include "base/checked_math.h"
#include "base/error.h"

namespace intarsia {

int64_t normalize_axis(int64_t axis, int64_t rank) {
  INTARSIA_REQUIRE(axis >= -rank && axis < rank, "axis {} is out of range for rank {}", axis, rank);
  return axis < 0 ? axis + rank : axis;
}

int64_t compute_dim_product(std::span<const int64_t> dims) {
  if (std::ranges::contains(dims, 0)) return 0;
  if (std::ranges::contains(dims, free_dim)) return free_dim;
  return checked_product(dims);
}

Shape broadcast_shapes(const Shape& a, const Shape& b) {
  const Shape& shorter = a.size() < b.size() ? a : b;
  Shape result = a.size() < b.size() ? b : a;
  const size_t leading_axes = result.size() - shorter.size();
  for (size_t axis = 0; axis < shorter.size(); ++axis) {
    int64_t& dim = result[leading_axes + axis];
    const int64_t other_dim = shorter[axis];
    if (other_dim == 1) continue;
    INTARSIA_REQUIRE(dim == 1 || are_dims_compatible(dim, other_dim), "shapes {} and {} do not broadcast", to_string(a),
                     to_string(b));
    if (dim == 1 || dim == free_dim) dim = other_dim;
  }
  return result;
}

bool increment_index(std::span<int64_t> index, std::span<const int64_t> shape) {
  for (size_t axis = index.size(); axis-- > 0;) {
    if (++index[axis] < shape[axis]) return true;
    index[axis] = 0;
  }
  return false;
}

}  // namespace intarsia
