#pragma once

#include "ir/op.h"

namespace intarsia::ops {

enum class ResizeMode { nearest, linear, cubic };
enum class ResizeCoordinates {
  half_pixel,
  half_pixel_symmetric,
  pytorch_half_pixel,
  align_corners,
  asymmetric,
  tf_half_pixel_for_nn,
  tf_crop_and_resize
};
enum class NearestRounding { round_prefer_floor, round_prefer_ceil, floor, ceil };
enum class AspectPolicy { stretch, not_larger, not_smaller };

/// The ONNX names of the enumerators, in order.
inline constexpr std::string_view resize_mode_names[] = {"nearest", "linear", "cubic"};
inline constexpr std::string_view resize_coordinates_names[] = {
    "half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
    "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"};
inline constexpr std::string_view nearest_rounding_names[] = {"round_prefer_floor", "round_prefer_ceil", "floor",
                                                              "ceil"};
inline constexpr std::string_view aspect_policy_names[] = {"stretch", "not_larger", "not_smaller"};

/// Returns the cubic convolution filter weight with coefficient `a`, at `distance` >= 0.
double compute_cubic_weight(double distance, double a);

/// How one axis is resampled: output o is the sum over k < taps of weights[o * taps + k] * x[indices[o * taps + k]].
struct ResizeAxis {
  int64_t taps = 1;
  std::vector<int64_t> indices;
  std::vector<double> weights;
  std::vector<bool> outside;  ///< Marks outputs that receive the extrapolation value. Empty if there are none.
};

/// (x, roi?, scales?, sizes?), as in ONNX. All axes are treated alike, so it supports any layout.
struct Resize {
  static constexpr std::string_view name = "Resize";
  ResizeMode mode = ResizeMode::nearest;
  ResizeCoordinates coordinates = ResizeCoordinates::half_pixel;
  NearestRounding rounding = NearestRounding::round_prefer_floor;
  AspectPolicy aspect = AspectPolicy::stretch;
  std::vector<int64_t> axes;  ///< The axes that roi, scales and sizes refer to. Empty for all axes.
  double cubic_coefficient = -0.75;
  double extrapolation_value = 0;
  bool exclude_outside = false;
  bool antialias = false;
  /// Whether align_corners and tf_crop_and_resize use dim_size * scale as the output length, instead of its floor.
  bool fractional_length = false;

  /// Returns the sampling of each axis of x, or nullopt if it is unchanged. Requires the values of all inputs except x.
  std::vector<std::optional<ResizeAxis>> compute_sampling(const Inputs& inputs) const;

  Types infer(const Inputs& inputs) const;
  void evaluate(const Inputs& inputs, Outputs outputs) const;
  Attributes attributes() const;
  bool operator==(const Resize&) const = default;
};

}  // namespace intarsia::ops
