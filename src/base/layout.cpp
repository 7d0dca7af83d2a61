#include "base/layout.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "base/checked_math.h"
#include "base/strided_copy.h"

namespace intarsia {
namespace {

template <size_t Size>
void copy_strided(const std::byte* source, int64_t source_step, std::byte* target, int64_t target_step, int64_t count) {
  for (int64_t i = 0; i < count; ++i) std::memcpy(target + i * target_step, source + i * source_step, Size);
}

void copy_axis(const std::byte* source, const Layout& from, std::byte* target, const Layout& to, int64_t size,
               int64_t axis) {
  const int64_t count = from.shape[axis];
  const int64_t source_step = from.strides[axis] * size;
  const int64_t target_step = to.strides[axis] * size;
  if (axis + 1 < from.rank()) {
    for (int64_t i = 0; i < count; ++i) {
      copy_axis(source + i * source_step, from, target + i * target_step, to, size, axis + 1);
    }
  } else if (source_step == size && target_step == size) {
    std::memcpy(target, source, count * size);
  } else {
    constexpr std::array copy_functions = {copy_strided<1>, copy_strided<2>, copy_strided<4>, copy_strided<8>};
    copy_functions[__builtin_ctzll(size)](source, source_step, target, target_step, count);
  }
}

}  // namespace

Layout Layout::make_dense(Shape shape) {
  std::vector<int64_t> strides(shape.size());
  int64_t stride = 1;
  for (size_t axis = shape.size(); axis-- > 0;) {
    strides[axis] = stride;
    stride = checked_mul(stride, shape[axis]);
  }
  return {std::move(shape), std::move(strides)};
}

int64_t Layout::element_count() const { return checked_product(shape); }

bool Layout::is_dense() const { return is_row_major(shape, strides, 1) || element_count() == 0; }

Layout Layout::permute_axes(std::span<const int64_t> permutation) const {
  Layout result = *this;
  for (size_t axis = 0; axis < permutation.size(); ++axis) {
    result.shape[axis] = shape[permutation[axis]];
    result.strides[axis] = strides[permutation[axis]];
  }
  return result;
}

Layout Layout::slice_axis(int64_t axis, int64_t start, int64_t count, int64_t step) const {
  Layout result = *this;
  result.shape[axis] = count;
  if (count > 0) result.offset += start * strides[axis];
  if (count > 1) result.strides[axis] *= step;
  return result;
}

Layout Layout::broadcast_to(const Shape& target) const {
  Layout result{target, std::vector<int64_t>(target.size()), offset};
  const size_t leading_axes = target.size() - shape.size();
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == target[leading_axes + axis]) result.strides[leading_axes + axis] = strides[axis];
  }
  return result;
}

std::optional<Layout> Layout::try_reshape(const Shape& target) const {
  Layout result = make_dense(target);
  result.offset = offset;
  if (is_dense()) return result;

  // Each run of evenly spaced elements must split into whole axes of the target.
  Layout runs = *this;
  coalesce_axes({&runs, 1});
  int64_t run = runs.rank() - 1;
  int64_t inner_size = 1;
  for (size_t axis = target.size(); axis-- > 0;) {
    if (inner_size == runs.shape[run] && target[axis] != 1) {
      --run;
      inner_size = 1;
    }
    result.strides[axis] = runs.strides[run] * inner_size;
    inner_size *= target[axis];
    if (runs.shape[run] % inner_size != 0) return std::nullopt;
  }
  return result;
}

void coalesce_axes(std::span<Layout> layouts) {
  const size_t rank = layouts[0].shape.size();
  size_t merged_rank = 0;
  for (size_t axis = 0; axis < rank; ++axis) {
    const int64_t dim = layouts[0].shape[axis];
    if (dim == 1) continue;
    const bool can_merge = merged_rank > 0 && std::ranges::all_of(layouts, [&](const Layout& layout) {
                             return layout.strides[merged_rank - 1] == layout.strides[axis] * dim;
                           });
    if (!can_merge) ++merged_rank;
    for (Layout& layout : layouts) {
      layout.shape[merged_rank - 1] = can_merge ? layout.shape[merged_rank - 1] * dim : dim;
      layout.strides[merged_rank - 1] = layout.strides[axis];
    }
  }
  for (Layout& layout : layouts) {
    if (merged_rank == 0) {
      layout.shape = layout.strides = {1};
    } else {
      layout.shape.resize(merged_rank);
      layout.strides.resize(merged_rank);
    }
  }
}

void copy_elements(const std::byte* source, const Layout& from, std::byte* target, const Layout& to,
                   size_t element_size) {
  if (from.element_count() == 0) return;
  std::array layouts = {from, to};
  coalesce_axes(layouts);
  const auto size = static_cast<int64_t>(element_size);
  copy_axis(source + from.offset * size, layouts[0], target + to.offset * size, layouts[1], size, 0);
}

}  // namespace intarsia
