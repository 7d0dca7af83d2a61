#include "ops/support/element_iteration.h"

#include <bit>
#include <cmath>

namespace intarsia::ops {

int64_t compute_sort_key(ConstTensorRef x, int64_t index) {
  if (x.dtype() == DataType::uint64) return x.get_int64(index) ^ INT64_MIN;
  if (!is_floating(x.dtype())) return x.get_int64(index);
  const double value = x.get_double(index);
  if (std::isnan(value)) return INT64_MAX;
  const auto magnitude = std::bit_cast<int64_t>(std::abs(value));
  return value < 0 ? -magnitude : magnitude;
}

TensorPtr copy_transposed(ConstTensorRef x, std::span<const int64_t> permutation) {
  const Layout from = Layout::make_dense(x.shape()).permute_axes(permutation);
  auto copy = Tensor::allocate({x.dtype(), from.shape});
  copy_elements(x.data(), from, copy->mutable_ref().data(), Layout::make_dense(from.shape), size_of(x.dtype()));
  return copy;
}

AxisDecomposition::AxisDecomposition(const Shape& shape, int64_t axis) {
  axis = normalize_axis(axis, std::ssize(shape));
  outer = compute_dim_product(std::span(shape).first(axis));
  axis_size = shape[axis];
  inner = compute_dim_product(std::span(shape).subspan(axis + 1));
}

}  // namespace intarsia::ops
