#pragma once

#include "base/function_ref.h"
#include "ir/op.h"

namespace intarsia::ops {

enum class AutoPad { none, same_upper, same_lower };

/// One spatial axis of a resolved window. Tap k of output o reads input o * stride + k * dilation - pad_begin.
struct WindowAxis {
  int64_t input = 1;
  int64_t output = 1;
  int64_t kernel = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t pad_begin = 0;
  int64_t pad_end = 0;  ///< As specified. In ceil mode the last window may extend past it.

  int64_t span() const { return (kernel - 1) * dilation + 1; }
};

/// Sliding-window parameters. Each vector has one entry per spatial axis, or is empty for the default.
struct Window {
  std::vector<int64_t> strides;
  std::vector<int64_t> dilations;
  std::vector<int64_t> pads_begin;
  std::vector<int64_t> pads_end;
  AutoPad auto_pad = AutoPad::none;
  bool ceil_mode = false;

  /// Validates the parameters and returns each axis. A dynamic input dimension yields a dynamic output dimension.
  std::vector<WindowAxis> resolve(std::span<const int64_t> input, std::span<const int64_t> kernel) const;
  /// As `resolve`, but does not apply `auto_pad` or compute output dimensions.
  std::vector<WindowAxis> get_explicit_axes(std::span<const int64_t> input, std::span<const int64_t> kernel) const;

  Attributes attributes() const;
  bool operator==(const Window&) const = default;
};

/// Throws unless `channels`, which may be `free_dim`, is divisible into `groups` equal groups.
void require_groups(int64_t channels, int64_t groups);

/// Returns the spatial dimensions of a channels-last shape. Throws if it has none.
std::span<const int64_t> get_spatial_dims(const Shape& x);

/// Returns [batch, output dimensions..., channels].
Shape make_window_output_shape(int64_t batch, std::span<const WindowAxis> axes, int64_t channels);

/// A kernel tap that falls inside the input. Both indices are row-major.
struct WindowTap {
  int64_t kernel;  ///< Over the kernel's axes.
  int64_t pixel;   ///< Over the input's batch and spatial axes.
};

struct WindowPosition {
  int64_t pixel;  ///< Row-major over the output's batch and spatial axes.
  std::span<const WindowTap> taps;
  double padded_tap_count;  ///< The number of taps inside the input or its specified padding.
};

/// Visits every output pixel of `batch` images, in order.
/// `operations_per_tap` is the cost of `visit` per tap, for cancellation polling.
void for_each_window(int64_t batch, std::span<const WindowAxis> axes, int64_t operations_per_tap,
                     FunctionRef<void(const WindowPosition&)> visit);

}  // namespace intarsia::ops
