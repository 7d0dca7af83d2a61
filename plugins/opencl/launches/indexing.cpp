#include "opencl/launches/indexing.h"

#include <bit>
#include <ranges>
#include <utility>

#include "base/checked_math.h"
#include "base/error.h"

namespace intarsia::opencl {
namespace {

void check_rank(size_t rank) {
  if (rank > max_rank) fail(ErrorCode::unsupported, "rank {} exceeds the kernels' limit of {}", rank, int{max_rank});
}

}  // namespace

int to_int32(int64_t value) {
  if (!std::in_range<int32_t>(value)) {
    fail(ErrorCode::resource_exhausted, "the size {} is too large for the kernels' 32-bit indices", value);
  }
  return static_cast<int>(value);
}

Divisor make_divisor(int64_t value) {
  const uint64_t divisor = std::max(to_int32(value), 1);
  const unsigned shift = std::bit_width(divisor - 1);
  const uint64_t multiplier = (((uint64_t{1} << shift) - divisor) << 32) / divisor + 1;
  return {static_cast<int>(divisor), static_cast<unsigned>(multiplier), shift};
}

IndexSpace make_index_space(std::span<const int64_t> shape) {
  check_rank(shape.size());
  IndexSpace space{static_cast<int>(shape.size())};
  std::ranges::transform(shape | std::views::reverse, space.dims, make_divisor);
  return space;
}

AxisValues make_axis_values(std::span<const int64_t> values) {
  check_rank(values.size());
  AxisValues result{};
  std::ranges::transform(values | std::views::reverse, result.values, to_int32);
  return result;
}

Window make_window(std::span<const ops::WindowAxis> axes, const Layout& x) {
  Window window{.image_stride = to_int32(x.strides[0])};
  for (size_t i = 0; i < std::size(window.axes); ++i) {
    const bool exists = i < axes.size();
    const ops::WindowAxis axis = exists ? axes[axes.size() - 1 - i] : ops::WindowAxis{};
    // Every coordinate that a kernel computes must fit.
    to_int32(checked_add(checked_mul(axis.output, axis.stride), checked_add(axis.span(), std::abs(axis.pad_begin))));
    window.axes[i] = {.output_size = make_divisor(axis.output),
                      .kernel_size = make_divisor(axis.kernel),
                      .stride = make_divisor(axis.stride),
                      .input_size = to_int32(axis.input),
                      .dilation = to_int32(axis.dilation),
                      .padding = to_int32(axis.pad_begin),
                      .input_stride = exists ? to_int32(x.strides[axes.size() - i]) : 0};
  }
  return window;
}

bool is_vectorizable(const Layout& layout, int64_t vector_size) {
  if (layout.rank() == 0 || layout.strides.back() != 1) return false;
  for (int64_t axis = 0; axis + 1 < layout.rank(); ++axis) {
    if (layout.shape[axis] > 1 && layout.strides[axis] % vector_size != 0) return false;
  }
  return layout.shape.back() % vector_size == 0 && layout.offset % vector_size == 0;
}

Layout drop_last_dims(Layout layout, int64_t count) {
  layout.shape.resize(layout.rank() - count);
  layout.strides.resize(layout.shape.size());
  return layout;
}

}  // namespace intarsia::opencl
