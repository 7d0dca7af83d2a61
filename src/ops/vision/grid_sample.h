#pragma once

#include "ops/support/window.h"
#include "ops/vision/resize.h"

namespace intarsia::ops {

enum class GridPadding { zeros, border, reflection };
inline constexpr std::string_view grid_padding_names[] = {"zeros", "border", "reflection"};

/// (x [N, C, spatial...], grid [N, points..., spatial axes]) -> [N, C, points...]: samples x at each grid point.
/// Coordinates are in [-1, 1], with the last axis first.
struct GridSample {
  static constexpr std::string_view name = "GridSample";
  ResizeMode mode = ResizeMode::linear;
  GridPadding padding = GridPadding::zeros;
  bool align_corners = false;

  Types infer(const Inputs& inputs) const;
  void evaluate(const Inputs& inputs, Outputs outputs) const;
  Attributes attributes() const;
  bool operator==(const GridSample&) const = default;
};

/// (x [N, C, spatial...], offsets [N, groups * taps * spatial axes, windows...], mask? [N, groups * taps, windows...])
/// -> [N, C * taps, windows...]: the im2col matrix of a deformable convolution. Each tap is displaced by its offsets,
/// sampled with linear interpolation and zero padding, and scaled by the mask.
struct DeformableIm2Col {
  static constexpr std::string_view name = "DeformedWindows";
  Window window;
  std::vector<int64_t> kernel;
  int64_t groups = 1;  ///< Groups of consecutive channels that share offsets.

  Types infer(const Inputs& inputs) const;
  void evaluate(const Inputs& inputs, Outputs outputs) const;
  Attributes attributes() const;
  bool operator==(const DeformableIm2Col&) const = default;
};

}  // namespace intarsia::ops
