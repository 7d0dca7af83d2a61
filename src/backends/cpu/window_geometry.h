#pragma once

#include <array>

#include "backends/cpu/task.h"
#include "ops/support/window.h"

namespace intarsia::cpu {

/// Returns the height and width axes of a 1-D or 2-D window. A 1-D input is treated as a single row.
std::array<ops::WindowAxis, 2> get_2d_axes(const std::vector<ops::WindowAxis>& axes);

/// The in-bounds taps of one output, along one axis.
struct ValidTaps {
  ValidTaps(const ops::WindowAxis& axis, int64_t output, bool count_include_pad = false);

  int64_t first = 0;  ///< Input index of the first in-bounds tap.
  int64_t count = 0;
  int64_t divisor = 1;  ///< For average pooling.
};

/// The geometry of a window that slides over an NHWC tensor: a convolution, a pooling, or a MatMul (a 1x1 window).
/// Row indices span the whole batch.
struct WindowGeometry {
  int64_t batch_size = 1;
  ops::WindowAxis height;
  ops::WindowAxis width;
  int64_t input_channels = 0;
  int64_t output_channels = 0;
  int64_t groups = 1;

  /// The geometry of a 1-D or 2-D window over an input of shape `x`. A 1-D input is treated as a single row.
  static WindowGeometry from_window(const Shape& x, const std::vector<ops::WindowAxis>& axes, int64_t output_channels,
                                    int64_t groups);
  /// The geometry of a MatMul: a 1x1 window over `input_shape` [rows, pixels, k].
  static WindowGeometry make_pointwise(const Shape& input_shape, int64_t output_channels);

  Shape input_shape() const { return {batch_size * height.input, width.input, input_channels}; }
  Shape output_shape() const { return {output_rows(), width.output, output_channels}; }
  int64_t output_rows() const { return batch_size * height.output; }
  int64_t taps() const { return height.kernel * width.kernel; }
  int64_t multiply_adds() const;

  /// Returns the rows of the tile that contains `row`. Each image is tiled from its first row, `size` rows per tile.
  Range get_tile_rows(int64_t row, int64_t size) const;
  /// Returns the input rows that the output `rows` read, excluding padding. If `tile_size` > 1, the range covers every
  /// tile that overlaps `rows` in full, even a last tile that extends past the output.
  Range get_input_row_range(Range rows, int64_t tile_size = 1) const;
};

/// The operands of a WindowGeometry, each as [rows, pixels, channels].
struct WindowViews {
  BufferView input;
  std::optional<BufferView> residual;
  BufferView output;

  /// Returns a task over these views and the output rows of `geometry`. The caller sets its kernel and costs. Input 1
  /// is the residual.
  Task make_task(std::string_view name, const WindowGeometry& geometry) const;
};

}  // namespace intarsia::cpu
