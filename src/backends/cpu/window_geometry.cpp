#include "backends/cpu/window_geometry.h"

#include <algorithm>

#include "base/checked_math.h"

namespace intarsia::cpu {

std::array<ops::WindowAxis, 2> get_2d_axes(const std::vector<ops::WindowAxis>& axes) {
  return {axes.size() == 2 ? axes[0] : ops::WindowAxis{}, axes.back()};
}

ValidTaps::ValidTaps(const ops::WindowAxis& axis, int64_t output, bool count_include_pad) {
  const int64_t start = output * axis.stride - axis.pad_begin;
  const auto count_taps_before = [&](int64_t end) {
    return std::min(ceil_div(std::max<int64_t>(end - start, 0), axis.dilation), axis.kernel);
  };
  const int64_t skipped = count_taps_before(0);
  count = count_taps_before(axis.input) - skipped;
  if (count > 0) first = start + skipped * axis.dilation;
  divisor = std::max<int64_t>(count_include_pad ? count_taps_before(axis.input + axis.pad_end) : count, 1);
}

WindowGeometry WindowGeometry::from_window(const Shape& x, const std::vector<ops::WindowAxis>& axes,
                                           int64_t output_channels, int64_t groups) {
  const auto [height, width] = get_2d_axes(axes);
  return {x[0], height, width, x.back(), output_channels, groups};
}

WindowGeometry WindowGeometry::make_pointwise(const Shape& input_shape, int64_t output_channels) {
  return {.height = {.input = input_shape[0], .output = input_shape[0]},
          .width = {.input = input_shape[1], .output = input_shape[1]},
          .input_channels = input_shape[2],
          .output_channels = output_channels};
}

int64_t WindowGeometry::multiply_adds() const {
  return checked_mul(output_rows() * width.output * output_channels, taps() * (input_channels / groups));
}

Range WindowGeometry::get_tile_rows(int64_t row, int64_t size) const {
  const int64_t y = row % height.output;
  const int64_t tile_begin = row - y % size;
  return {tile_begin, std::min(tile_begin + size, row - y + height.output)};
}

Range WindowGeometry::get_input_row_range(Range rows, int64_t tile_size) const {
  if (tile_size > 1)
    rows = {get_tile_rows(rows.begin, tile_size).begin, get_tile_rows(rows.end - 1, tile_size).begin + 1};
  const auto get_input_row = [&](int64_t row, int64_t window_offset) {
    const int64_t y = row % height.output * height.stride - height.pad_begin + window_offset;
    return row / height.output * height.input + std::clamp<int64_t>(y, 0, height.input);
  };
  return {get_input_row(rows.begin, 0), get_input_row(rows.end - 1, (tile_size - 1) * height.stride + height.span())};
}

Task WindowViews::make_task(std::string_view name, const WindowGeometry& geometry) const {
  Task task{.name = name,
            .inputs = {input},
            .outputs = {output},
            .rows = geometry.output_rows(),
            .multiply_adds = geometry.multiply_adds(),
            .is_row_wise = true};
  if (residual) {
    task.inputs.push_back(*residual);
    task.in_place_inputs = 0b10;
  }
  return task;
}

}  // namespace intarsia::cpu
