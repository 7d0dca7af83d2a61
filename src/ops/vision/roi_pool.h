#pragma once

#include "ir/op.h"

namespace intarsia::ops {

/// (x [N, C, H, W], regions [R, 4] as (x1, y1, x2, y2), batch indices [R]) -> [R, C, height, width]: divides each
/// region into bins, and pools each bin from a grid of bilinear samples, as in ONNX.
struct RoiAlign {
  static constexpr std::string_view name = "RoiAlign";
  int64_t height = 1;
  int64_t width = 1;
  int64_t sampling_ratio = 0;  ///< Samples per bin along each axis. 0 selects about one per pixel.
  double scale = 1;            ///< Converts region coordinates to the coordinates of x.
  bool use_max = false;
  bool half_pixel = true;

  Types infer(const Inputs& inputs) const;
  void evaluate(const Inputs& inputs, Outputs outputs) const;
  Attributes attributes() const;
  bool operator==(const RoiAlign&) const = default;
};

/// (x [N, C, H, W], regions [R, 5] as (batch index, x1, y1, x2, y2)) -> [R, C, height, width]: the maximum over each
/// pixel-aligned bin, or 0 if the bin is empty.
struct MaxRoiPool {
  static constexpr std::string_view name = "MaxRoiPool";
  int64_t height = 1;
  int64_t width = 1;
  double scale = 1;

  Types infer(const Inputs& inputs) const;
  void evaluate(const Inputs& inputs, Outputs outputs) const;
  Attributes attributes() const;
  bool operator==(const MaxRoiPool&) const = default;
};

}  // namespace intarsia::ops
