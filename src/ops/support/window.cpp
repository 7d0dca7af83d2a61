#include "ops/support/window.h"

#include <algorithm>

#include "base/cancellation_poller.h"
#include "base/checked_math.h"
#include "base/error.h"
#include "ir/shapes.h"

namespace intarsia::ops {
namespace {

/// Ensures that the product of any two window parameters fits in int64.
constexpr int64_t max_window_parameter = INT32_MAX;

int64_t get_window_parameter(std::string_view what, std::span<const int64_t> values, size_t axis, size_t rank,
                             int64_t min_value) {
  if (values.empty()) return min_value;
  INTARSIA_REQUIRE(values.size() == rank, "{} {} must have one entry for each of {} spatial axes", what,
                   to_string(values), rank);
  INTARSIA_REQUIRE(values[axis] >= min_value && values[axis] <= max_window_parameter, "{} must be in [{}, {}], got {}",
                   what, min_value, max_window_parameter, values[axis]);
  return values[axis];
}

void apply_same_padding(WindowAxis& axis, AutoPad mode) {
  axis.output = ceil_div(axis.input, axis.stride);
  const int64_t total = std::max<int64_t>(0, (axis.output - 1) * axis.stride - axis.input + axis.span());
  axis.pad_begin = mode == AutoPad::same_upper ? total / 2 : total - total / 2;
  axis.pad_end = total - axis.pad_begin;
}

int64_t count_windows(const WindowAxis& axis, bool ceil_mode) {
  const int64_t padded = checked_add(axis.input, axis.pad_begin + axis.pad_end);
  const int64_t last_start = checked_add(padded, ceil_mode ? axis.stride - 1 : 0) - axis.span();
  if (last_start < 0 && axis.input == 0) return 0;
  INTARSIA_REQUIRE(last_start >= 0, "window size {} exceeds the padded input dimension {}; use a larger input",
                   axis.span(), padded);
  const int64_t count = last_start / axis.stride + 1;
  const bool starts_in_end_padding = (count - 1) * axis.stride >= axis.input + axis.pad_begin;
  return ceil_mode && starts_in_end_padding ? count - 1 : count;
}

/// Returns the number of taps below index `limit` in the window that begins at `start`.
int64_t count_taps_before(const WindowAxis& axis, int64_t start, int64_t limit) {
  return limit <= start ? 0 : std::min(axis.kernel, ceil_div(limit - start, axis.dilation));
}

}  // namespace

std::vector<WindowAxis> Window::get_explicit_axes(std::span<const int64_t> input,
                                                  std::span<const int64_t> kernel) const {
  const size_t rank = input.size();
  INTARSIA_REQUIRE(kernel.size() == rank, "kernel shape {} must have the same rank as the spatial dimensions {}",
                   to_string(kernel), to_string(input));
  std::vector<WindowAxis> axes(rank);
  for (size_t i = 0; i < rank; ++i) {
    axes[i] = {
        .input = input[i],
        .output = free_dim,
        .kernel = kernel[i] == free_dim ? free_dim : get_window_parameter("kernel dimensions", kernel, i, rank, 1),
        .stride = get_window_parameter("strides", strides, i, rank, 1),
        .dilation = get_window_parameter("dilations", dilations, i, rank, 1),
        .pad_begin = get_window_parameter("pads", pads_begin, i, rank, 0),
        .pad_end = get_window_parameter("pads", pads_end, i, rank, 0)};
  }
  return axes;
}

std::vector<WindowAxis> Window::resolve(std::span<const int64_t> input, std::span<const int64_t> kernel) const {
  std::vector<WindowAxis> axes = get_explicit_axes(input, kernel);
  for (WindowAxis& axis : axes) {
    if (axis.input == free_dim || axis.kernel == free_dim) continue;
    if (auto_pad == AutoPad::none) {
      axis.output = count_windows(axis, ceil_mode);
    } else {
      apply_same_padding(axis, auto_pad);
    }
  }
  return axes;
}

Attributes Window::attributes() const {
  Attributes result;
  if (!strides.empty()) result.push_back({"strides", strides});
  if (!dilations.empty()) result.push_back({"dilations", dilations});
  if (!pads_begin.empty()) result.push_back({"pads_begin", pads_begin});
  if (!pads_end.empty()) result.push_back({"pads_end", pads_end});
  if (auto_pad != AutoPad::none) {
    result.push_back({"auto_pad", auto_pad == AutoPad::same_upper ? "same_upper" : "same_lower"});
  }
  if (ceil_mode) result.push_back({"ceil_mode", int64_t{1}});
  return result;
}

void require_groups(int64_t channels, int64_t groups) {
  INTARSIA_REQUIRE(groups == 1 || (groups > 1 && (channels == free_dim || (channels > 0 && channels % groups == 0))),
                   "{} channels cannot be divided into {} groups", channels, groups);
}

std::span<const int64_t> get_spatial_dims(const Shape& x) {
  INTARSIA_REQUIRE(x.size() >= 3, "input must have rank >= 3 (batch, spatial and channel axes), got shape {}",
                   to_string(x));
  return std::span(x).subspan(1, x.size() - 2);
}

Shape make_window_output_shape(int64_t batch, std::span<const WindowAxis> axes, int64_t channels) {
  Shape shape(axes.size() + 2, batch);
  for (size_t i = 0; i < axes.size(); ++i) shape[i + 1] = axes[i].output;
  shape.back() = channels;
  return shape;
}

void for_each_window(int64_t batch, std::span<const WindowAxis> axes, int64_t operations_per_tap,
                     FunctionRef<void(const WindowPosition&)> visit) {
  const Shape pixels = make_window_output_shape(batch, axes, 1);
  const int64_t count = checked_product(pixels);
  std::vector<int64_t> index(pixels.size());
  std::vector<WindowTap> taps;
  std::vector<WindowTap> outer_taps;
  for (int64_t pixel = 0; pixel < count; ++pixel, intarsia::increment_index(index, pixels)) {
    taps.assign(1, {0, index[0]});
    double padded_tap_count = 1;
    for (size_t i = 0; i < axes.size(); ++i) {
      const WindowAxis& axis = axes[i];
      const int64_t start = index[i + 1] * axis.stride - axis.pad_begin;
      const int64_t first = count_taps_before(axis, start, 0);
      const int64_t end = count_taps_before(axis, start, axis.input);
      padded_tap_count *= count_taps_before(axis, start, axis.input + axis.pad_end);
      taps.swap(outer_taps);
      taps.clear();
      for (const WindowTap& outer : outer_taps) {
        for (int64_t k = first; k < end; ++k) {
          taps.push_back({outer.kernel * axis.kernel + k, outer.pixel * axis.input + start + k * axis.dilation});
        }
      }
    }
    poll_cancellation(std::ssize(taps) * std::max<int64_t>(operations_per_tap, 1));
    visit({pixel, taps, padded_tap_count});
  }
}

}  // namespace intarsia::ops
