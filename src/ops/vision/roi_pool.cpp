#include "ops/vision/roi_pool.h"

#include <algorithm>
#include <cmath>

#include "base/cancellation_poller.h"
#include "base/error.h"
#include "ops/support/double_tensor.h"
#include "ops/support/operand_checks.h"

namespace intarsia::ops {
namespace {

/// Per axis of a region. Far larger than any feature map dimension.
constexpr int max_region_samples = 1 << 16;

/// A pixel along one axis, with the sum, minimum and maximum of the weights that a bin's samples assign to it.
struct RoiTap {
  int64_t index;
  double sum;
  double min_weight;
  double max_weight;
};

/// Merges taps on the same pixel, so that a bin's cost is bounded by its area regardless of the sample count.
void add_region_tap(std::vector<RoiTap>& taps, int64_t index, double weight) {
  // Samples are ordered and each touches two pixels, so only the last three taps can match.
  for (RoiTap& tap : std::span(taps).last(std::min<size_t>(taps.size(), 3))) {
    if (tap.index != index) continue;
    tap = {index, tap.sum + weight, std::min(tap.min_weight, weight), std::max(tap.max_weight, weight)};
    return;
  }
  taps.push_back({index, weight, weight, weight});
}

/// A region along one axis: the taps of each bin, and the number of samples per bin.
struct RoiAxis {
  std::vector<std::vector<RoiTap>> bins;
  int64_t samples = 0;
};

Types infer_roi_pool_types(const Inputs& inputs, int64_t coordinates, int64_t height, int64_t width) {
  require_floats(inputs, {1});
  require_shape(inputs, 0, "the input", Shape(4, free_dim));
  require_shape(inputs, 1, "the regions", {free_dim, coordinates});
  INTARSIA_REQUIRE(height >= 1 && width >= 1, "the output's height and width must be positive, got {} and {}", height,
                   width);
  return {{inputs.dtype(0), {inputs.shape(1)[0], inputs.shape(0)[1], height, width}}};
}

int64_t get_first_plane(const Shape& x, int64_t image) {
  INTARSIA_REQUIRE(image >= 0 && image < x[0], "region batch index {} is out of range for batch size {}", image, x[0]);
  return image * x[1];
}

RoiAxis compute_roi_axis(const RoiAlign& op, double begin, double end, int64_t bins, int64_t dim_size) {
  const double start = begin * op.scale - (op.half_pixel ? 0.5 : 0);
  const double length = (end - begin) * op.scale;
  const double bin = (op.half_pixel ? length : std::max(length, 1.0)) / bins;
  const double samples = op.sampling_ratio > 0 ? op.sampling_ratio : std::ceil(static_cast<float>(bin));
  INTARSIA_REQUIRE(std::isfinite(start + bin) && std::abs(samples) * bins <= max_region_samples,
                   "region [{}, {}] requires more than {} samples along an axis", begin, end, max_region_samples);
  RoiAxis axis{std::vector<std::vector<RoiTap>>(bins), static_cast<int64_t>(samples)};
  poll_cancellation(bins * std::abs(axis.samples));
  for (int64_t b = 0; b < bins && dim_size > 0; ++b) {
    for (int64_t s = 0; s < axis.samples; ++s) {
      const double position = start + (b + (s + 0.5) / samples) * bin;
      const double weight = position >= -1 && position <= dim_size ? 1 : 0;
      const double clamped = std::clamp<double>(position, 0, dim_size - 1);
      const auto low = static_cast<int64_t>(clamped);
      add_region_tap(axis.bins[b], low, weight * (1 - (clamped - low)));
      add_region_tap(axis.bins[b], std::min(low + 1, dim_size - 1), weight * (clamped - low));
    }
  }
  return axis;
}

/// Returns the pixel range [first, end) of bin `bin` of `bins` along one axis of a region.
std::pair<int64_t, int64_t> compute_bin_pixel_range(float begin, float end, int64_t bin, int64_t bins,
                                                    int64_t dim_size) {
  INTARSIA_REQUIRE(std::isfinite(end - begin), "region [{}, {}] is too large", begin, end);
  const float size = std::max(std::round(end) - std::round(begin) + 1, 1.0F) / bins;
  const auto clamped = [&](double edge) {
    return static_cast<int64_t>(std::clamp<double>(std::round(begin) + edge, 0, dim_size));
  };
  return {clamped(std::floor(bin * size)), clamped(std::ceil((bin + 1) * size))};
}

}  // namespace

Types RoiAlign::infer(const Inputs& inputs) const {
  Types types = infer_roi_pool_types(inputs, 4, height, width);
  require_integers(inputs, 2);
  require_shape(inputs, 2, "the batch indices", {inputs.shape(1)[0]});
  return types;
}

void RoiAlign::evaluate(const Inputs& inputs, Outputs outputs) const {
  const DoubleTensor x = DoubleTensor::from_tensor(inputs[0]);
  const std::vector<double> regions = inputs[1].to_doubles();
  int64_t next = 0;
  for (size_t r = 0; r < regions.size() / 4; ++r) {
    const RoiAxis rows = compute_roi_axis(*this, regions[4 * r + 1], regions[4 * r + 3], height, x.shape[2]);
    const RoiAxis columns = compute_roi_axis(*this, regions[4 * r], regions[4 * r + 2], width, x.shape[3]);
    const int64_t first = get_first_plane(x.shape, inputs[2].get_int64(r));
    for (int64_t plane = first; plane < first + x.shape[1]; ++plane) {
      for (int64_t bin = 0; bin < height * width; ++bin) {
        double sum = 0;
        std::optional<double> largest;
        poll_cancellation(std::ssize(rows.bins[bin / width]) * std::ssize(columns.bins[bin % width]));
        for (const RoiTap& row : rows.bins[bin / width]) {
          for (const RoiTap& column : columns.bins[bin % width]) {
            const double value = x.values[(plane * x.shape[2] + row.index) * x.shape[3] + column.index];
            sum += row.sum * column.sum * value;
            const double term =
                (value < 0 ? row.min_weight * column.min_weight : row.max_weight * column.max_weight) * value;
            largest = std::max(largest.value_or(term), term);
          }
        }
        outputs[0].set_double(
            next++, use_max ? largest.value_or(0) : sum / std::max<int64_t>(rows.samples * columns.samples, 1));
      }
    }
  }
}

Attributes RoiAlign::attributes() const {
  return {{"height", height},
          {"width", width},
          {"samples", sampling_ratio},
          {"scale", scale},
          {"maximum", int64_t{use_max}},
          {"half_pixel", int64_t{half_pixel}}};
}

Types MaxRoiPool::infer(const Inputs& inputs) const { return infer_roi_pool_types(inputs, 5, height, width); }

void MaxRoiPool::evaluate(const Inputs& inputs, Outputs outputs) const {
  const DoubleTensor x = DoubleTensor::from_tensor(inputs[0]);
  int64_t next = 0;
  for (int64_t r = 0; r < inputs.shape(1)[0]; ++r) {
    const auto coordinate = [&](int index) { return static_cast<float>(inputs[1].get_double(5 * r + index) * scale); };
    const int64_t first = get_first_plane(x.shape, inputs[1].get_int64(5 * r));
    for (int64_t plane = first; plane < first + x.shape[1]; ++plane) {
      for (int64_t bin = 0; bin < height * width; ++bin) {
        const auto [top, bottom] =
            compute_bin_pixel_range(coordinate(2), coordinate(4), bin / width, height, x.shape[2]);
        const auto [left, right] =
            compute_bin_pixel_range(coordinate(1), coordinate(3), bin % width, width, x.shape[3]);
        poll_cancellation(std::abs((bottom - top) * (right - left)));
        double largest = top < bottom && left < right ? -INFINITY : 0;
        for (int64_t row = plane * x.shape[2] + top; row < plane * x.shape[2] + bottom; ++row) {
          for (int64_t column = left; column < right; ++column)
            largest = std::max(largest, x.values[row * x.shape[3] + column]);
        }
        outputs[0].set_double(next++, largest);
      }
    }
  }
}

Attributes MaxRoiPool::attributes() const { return {{"height", height}, {"width", width}, {"scale", scale}}; }

}  // namespace intarsia::ops
