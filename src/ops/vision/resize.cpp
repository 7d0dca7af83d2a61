#include "ops/vision/resize.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "base/checked_math.h"
#include "base/error.h"
#include "ir/shapes.h"
#include "ops/support/double_tensor.h"

namespace intarsia::ops {
namespace {

enum ResizeInput { resize_roi = 1, resize_scales, resize_sizes };

/// The resize parameters of one axis. The scale is stored as a ratio, so that ties between source pixels are exact.
struct ResizeTarget {
  int64_t axis = 0;
  int64_t input = 0;
  int64_t output = free_dim;
  double length = 0;  ///< The output dimension before rounding.
  double numerator = 1;
  double denominator = 1;
  double roi_begin = 0;
  double roi_end = 1;
};

/// ONNX allows an empty tensor to denote an omitted input.
bool has_nonempty_input(const Inputs& inputs, size_t index) {
  return inputs.has(index) && compute_dim_product(inputs.shape(index)) != 0;
}

/// Scales are float32, so 10 * 0.7 must be 7 even though it is slightly less in double.
double round_to_scale_precision(double value) { return std::abs(value) < 0x1p22 ? static_cast<float>(value) : value; }

int64_t to_output_dim(double length) {
  INTARSIA_REQUIRE(length < 0x1p53, "output dimension {} is too large", length);
  return static_cast<int64_t>(length);
}

void apply_scales(std::span<ResizeTarget> targets, const std::vector<double>& scales) {
  for (size_t i = 0; i < targets.size(); ++i) {
    INTARSIA_REQUIRE(scales[i] > 0, "scales must be positive, got {}", scales[i]);
    ResizeTarget& target = targets[i];
    if (target.input == free_dim) continue;
    target.numerator = scales[i];
    target.length = round_to_scale_precision(target.input * scales[i]);
    target.output = to_output_dim(target.length);
  }
}

void apply_sizes(std::span<ResizeTarget> targets, const std::vector<int64_t>& sizes, AspectPolicy aspect) {
  for (size_t i = 0; i < targets.size(); ++i) {
    ResizeTarget& target = targets[i];
    INTARSIA_REQUIRE(sizes[i] >= 0 && (target.input != 0 || sizes[i] == 0),
                     "cannot resize a dimension of size {} to {}", target.input, sizes[i]);
    target.output = sizes[i];
    target.length = target.numerator = sizes[i];
    target.denominator = std::max<int64_t>(target.input, 1);
  }
  if (aspect == AspectPolicy::stretch) return;
  const bool known = !std::ranges::contains(targets, free_dim, &ResizeTarget::input);
  const auto [min_scale, max_scale] =
      std::ranges::minmax(targets, {}, [](const ResizeTarget& t) { return t.numerator / t.denominator; });
  const ResizeTarget& chosen = aspect == AspectPolicy::not_larger ? min_scale : max_scale;
  for (ResizeTarget& target : targets) {
    target.numerator = chosen.numerator;
    target.denominator = chosen.denominator;
    target.length = target.input * chosen.numerator / chosen.denominator;
    target.output = known ? to_output_dim(target.length + 0.5) : free_dim;
  }
}

/// Returns one target per axis that `scales` or `sizes` refers to.
std::vector<ResizeTarget> resolve_resize_targets(const Resize& resize, const Inputs& inputs) {
  const int64_t rank = inputs.rank(0);
  std::vector<ResizeTarget> targets;
  for (size_t i = 0; i < (resize.axes.empty() ? rank : resize.axes.size()); ++i) {
    const int64_t axis = resize.axes.empty() ? i : normalize_axis(resize.axes[i], rank);
    INTARSIA_REQUIRE(!std::ranges::contains(targets, axis, &ResizeTarget::axis), "axis {} is repeated", axis);
    targets.push_back({.axis = axis, .input = inputs.shape(0)[axis]});
  }
  const bool by_sizes = has_nonempty_input(inputs, resize_sizes);
  INTARSIA_REQUIRE(by_sizes || has_nonempty_input(inputs, resize_scales), "either scales or sizes is required");
  require_shape(inputs, by_sizes ? resize_sizes : resize_scales, by_sizes ? "sizes" : "scales", {std::ssize(targets)});
  if (by_sizes) {
    if (const auto sizes = inputs.get_int64s(resize_sizes)) apply_sizes(targets, *sizes, resize.aspect);
  } else if (const auto scales = inputs.value(resize_scales)) {
    apply_scales(targets, scales->to_doubles());
  }
  return targets;
}

double compute_source_coordinate(const Resize& resize, const ResizeTarget& target, double output) {
  const auto unscaled = [&](double position) {
    const double source = position * target.denominator / target.numerator;
    return resize.mode == ResizeMode::nearest && target.denominator == 1 ? round_to_scale_precision(source) : source;
  };
  const double last = target.input - 1;
  const double length = resize.fractional_length ? target.length : target.output;
  switch (resize.coordinates) {
    case ResizeCoordinates::half_pixel: return unscaled(output + 0.5) - 0.5;
    case ResizeCoordinates::half_pixel_symmetric:
      return target.input * (1 - target.output / target.length) / 2 + unscaled(output + 0.5) - 0.5;
    case ResizeCoordinates::pytorch_half_pixel: return target.output > 1 ? unscaled(output + 0.5) - 0.5 : 0;
    case ResizeCoordinates::align_corners: return length > 1 ? output * last / (length - 1) : 0;
    case ResizeCoordinates::asymmetric: return unscaled(output);
    case ResizeCoordinates::tf_half_pixel_for_nn: return unscaled(output + 0.5);
    case ResizeCoordinates::tf_crop_and_resize: break;
  }
  const double fraction = length > 1 ? output / (length - 1) : 0.5;
  return std::lerp(target.roi_begin, target.roi_end, fraction) * last;
}

double round_source_coordinate(NearestRounding rounding, double source) {
  switch (rounding) {
    case NearestRounding::round_prefer_floor: return std::ceil(source - 0.5);
    case NearestRounding::round_prefer_ceil: return std::floor(source + 0.5);
    case NearestRounding::floor: return std::floor(source);
    case NearestRounding::ceil: break;
  }
  return std::ceil(source);
}

ResizeAxis sample_axis(const Resize& resize, const ResizeTarget& target) {
  // Antialiasing widens the filter by the downsampling factor.
  const double filter_scale = resize.antialias ? std::min(1.0, target.numerator / target.denominator) : 1;
  const bool cubic = resize.mode == ResizeMode::cubic;
  const int64_t radius = target.output == 0 ? 1 : to_output_dim(std::ceil((cubic ? 2 : 1) / filter_scale));
  ResizeAxis axis{.taps = resize.mode == ResizeMode::nearest ? 1 : 2 * radius};
  axis.indices.resize(checked_mul(target.output, axis.taps));
  axis.weights.resize(axis.indices.size(), 1);
  const double last = target.input - 1;

  for (int64_t o = 0; o < target.output; ++o) {
    const double source = compute_source_coordinate(resize, target, o);
    if (resize.coordinates == ResizeCoordinates::tf_crop_and_resize && !(source >= 0 && source <= last)) {
      axis.outside.resize(target.output);
      axis.outside[o] = true;
      continue;
    }
    if (resize.mode == ResizeMode::nearest) {
      axis.indices[o] = std::clamp(round_source_coordinate(resize.rounding, source), 0.0, last);
      continue;
    }
    const std::span weights(&axis.weights[o * axis.taps], axis.taps);
    for (int64_t k = 0; k < axis.taps; ++k) {
      const double index = std::floor(source) - radius + 1 + k;
      const double distance = std::abs(index - source) * filter_scale;
      axis.indices[o * axis.taps + k] = std::clamp(index, 0.0, last);
      weights[k] = cubic ? compute_cubic_weight(distance, resize.cubic_coefficient) : std::max(0.0, 1 - distance);
      if (resize.exclude_outside && (index < 0 || index > last)) weights[k] = 0;
    }
    const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
    for (double& weight : weights) weight /= total == 0 ? 1 : total;
  }
  return axis;
}

DoubleTensor resample_axis(const DoubleTensor& x, size_t axis, const ResizeAxis& sampling, double outside_value) {
  const int64_t dim_size = std::ssize(sampling.indices) / sampling.taps;
  const int64_t inner = compute_dim_product(std::span(x.shape).subspan(axis + 1));
  Shape shape = x.shape;
  shape[axis] = dim_size;
  DoubleTensor result = DoubleTensor::make_filled(std::move(shape));
  for (int64_t row = 0; row * inner < std::ssize(result.values); ++row) {
    const int64_t o = row % dim_size;
    double* sums = &result.values[row * inner];
    if (!sampling.outside.empty() && sampling.outside[o]) {
      std::fill_n(sums, inner, outside_value);
      continue;
    }
    for (int64_t k = o * sampling.taps; k < (o + 1) * sampling.taps; ++k) {
      const double* source = &x.values[(row / dim_size * x.shape[axis] + sampling.indices[k]) * inner];
      for (int64_t i = 0; i < inner; ++i) sums[i] += sampling.weights[k] * source[i];
    }
  }
  return result;
}

}  // namespace

double compute_cubic_weight(double distance, double a) {
  if (distance <= 1) return ((a + 2) * distance - (a + 3)) * distance * distance + 1;
  return distance < 2 ? a * (((distance - 5) * distance + 8) * distance - 4) : 0;
}

std::vector<std::optional<ResizeAxis>> Resize::compute_sampling(const Inputs& inputs) const {
  std::vector<ResizeTarget> targets = resolve_resize_targets(*this, inputs);
  std::vector<std::optional<ResizeAxis>> result(inputs.rank(0));
  for (size_t i = 0; i < targets.size(); ++i) {
    ResizeTarget& target = targets[i];
    if (coordinates == ResizeCoordinates::tf_crop_and_resize && has_nonempty_input(inputs, resize_roi)) {
      target.roi_begin = inputs[resize_roi].get_double(i);
      target.roi_end = inputs[resize_roi].get_double(targets.size() + i);
    }
    const bool unchanged = target.numerator == target.denominator && target.roi_begin == 0 && target.roi_end == 1;
    if (!unchanged) result[target.axis] = sample_axis(*this, target);
  }
  return result;
}

Types Resize::infer(const Inputs& inputs) const {
  const std::vector<ResizeTarget> targets = resolve_resize_targets(*this, inputs);
  if (coordinates == ResizeCoordinates::tf_crop_and_resize && has_nonempty_input(inputs, resize_roi)) {
    require_shape(inputs, resize_roi, "roi", {2 * std::ssize(targets)});
  }
  Shape shape = inputs.shape(0);
  for (const ResizeTarget& target : targets) shape[target.axis] = target.output;
  return {inputs.type(0).with_shape(std::move(shape))};
}

void Resize::evaluate(const Inputs& inputs, Outputs outputs) const {
  const ConstTensorRef x = inputs[0];
  const TensorRef y = outputs[0];
  // Nearest mode resamples flat indices and then copies the elements, since a double cannot represent every int64.
  const bool is_nearest = mode == ResizeMode::nearest;
  DoubleTensor result = is_nearest ? DoubleTensor::make_filled(x.shape()) : DoubleTensor::from_tensor(x);
  if (is_nearest) std::iota(result.values.begin(), result.values.end(), 0.0);
  const auto samplings = compute_sampling(inputs);
  // Downsample first, so that no intermediate is larger than both x and y.
  for (const bool shrinks : {true, false}) {
    for (size_t axis = 0; axis < samplings.size(); ++axis) {
      if (!samplings[axis] || shrinks != (y.shape()[axis] < x.shape()[axis])) continue;
      result = resample_axis(result, axis, *samplings[axis], is_nearest ? -1 : extrapolation_value);
    }
  }

  const size_t size = size_of(x.dtype());
  const double dtype_min = is_signed_integer(x.dtype()) ? -std::ldexp(1.0, 8 * size - 1) : 0;
  const double dtype_max = dtype_min + std::ldexp(1.0, 8 * size) - 1;
  for (size_t i = 0; i < result.values.size(); ++i) {
    if (is_nearest && result.values[i] >= 0) {
      std::memcpy(y.data() + i * size, x.data() + static_cast<size_t>(result.values[i]) * size, size);
      continue;
    }
    const double value = is_nearest ? extrapolation_value : result.values[i];
    y.set_double(i, is_floating(x.dtype()) ? value : std::clamp(std::nearbyint(value), dtype_min, dtype_max));
  }
}

Attributes Resize::attributes() const {
  Attributes result{{"mode", std::string(resize_mode_names[std::to_underlying(mode)])},
                    {"coordinates", std::string(resize_coordinates_names[std::to_underlying(coordinates)])}};
  if (mode == ResizeMode::nearest) {
    result.push_back({"rounding", std::string(nearest_rounding_names[static_cast<int>(rounding)])});
  }
  if (aspect != AspectPolicy::stretch) {
    result.push_back({"aspect", std::string(aspect_policy_names[std::to_underlying(aspect)])});
  }
  if (!axes.empty()) result.push_back({"axes", axes});
  if (mode == ResizeMode::cubic) result.push_back({"cubic_coefficient", cubic_coefficient});
  if (extrapolation_value != 0) result.push_back({"extrapolation_value", extrapolation_value});
  if (exclude_outside) result.push_back({"exclude_outside", int64_t{1}});
  if (fractional_length) result.push_back({"fractional_length", int64_t{1}});
  if (antialias) result.push_back({"antialias", int64_t{1}});
  return result;
}

}  // namespace intarsia::ops
