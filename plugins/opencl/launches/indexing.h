#pragma once

#include "opencl/device/launch.h"
#include "ops/support/window.h"

/// Converts shapes and strides to the kernels' 32-bit index parameters.
namespace intarsia::opencl {

/// Throws ErrorCode::resource_exhausted if `value` does not fit.
int to_int32(int64_t value);

/// A `value` of zero, whose quotients are never used, counts as one.
Divisor make_divisor(int64_t value);
IndexSpace make_index_space(std::span<const int64_t> shape);
/// `values` is outermost first.
AxisValues make_axis_values(std::span<const int64_t> values);
/// `x` is channels-last, with one spatial dimension for each of `axes`.
Window make_window(std::span<const ops::WindowAxis> axes, const Layout& x);

/// Whether the last dimension is contiguous and consists of whole, aligned vectors of `vector_size` elements.
bool is_vectorizable(const Layout& layout, int64_t vector_size);
/// Returns `layout` without its last `count` dimensions.
Layout drop_last_dims(Layout layout, int64_t count);

}  // namespace intarsia::opencl
