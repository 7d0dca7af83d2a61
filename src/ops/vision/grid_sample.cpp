#include "ops/vision/grid_sample.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/cancellation_poller.h"
#include "base/error.h"
#include "ir/shapes.h"
#include "ops/support/double_tensor.h"

namespace intarsia::ops {
namespace {

/// The interpolation taps (pixel, weight) of one point, built one axis at a time, outermost first.
class Stencil {
 public:
  explicit Stencil(const GridSample& op) : op_(op) {}

  void reset() { taps_.assign(1, {0, 1}); }

  void add_axis(double coordinate, int64_t dim_size) {
    axis_taps_.clear();
    if (std::isfinite(coordinate) && dim_size > 0) sample_coordinate(coordinate, dim_size);
    taps_.swap(outer_taps_);
    taps_.clear();
    for (const Tap& tap : axis_taps_) {
      for (const Tap& outer : outer_taps_)
        taps_.push_back({outer.pixel * dim_size + tap.pixel, outer.weight * tap.weight});
    }
  }

  double interpolate(const double* plane) const {
    double sum = 0;
    poll_cancellation(std::ssize(taps_));
    for (const Tap& tap : taps_) sum += tap.weight * plane[tap.pixel];
    return sum;
  }

 private:
  struct Tap {
    int64_t pixel;
    double weight;
  };

  void sample_coordinate(double coordinate, int64_t dim_size) {
    if (op_.mode == ResizeMode::nearest) return add_tap(std::nearbyint(coordinate), dim_size, 1);
    const bool cubic = op_.mode == ResizeMode::cubic;
    for (int step = cubic ? -1 : 0; step <= (cubic ? 2 : 1); ++step) {
      const double distance = std::abs(coordinate - std::floor(coordinate) - step);
      add_tap(std::floor(coordinate) + step, dim_size, cubic ? compute_cubic_weight(distance, -0.75) : 1 - distance);
    }
  }

  void add_tap(double index, int64_t dim_size, double weight) {
    const double last = dim_size - 1;
    if (op_.padding == GridPadding::zeros && (index < 0 || index > last)) return;
    if (op_.padding == GridPadding::reflection && dim_size > 1) {
      const double margin = op_.align_corners ? 0 : 0.5;
      index = std::abs(std::remainder(index + margin, 2 * (last + 2 * margin))) - margin;
    }
    const auto clamped_index = static_cast<int64_t>(std::clamp(index, 0.0, last));
    // Merge taps on the same pixel; otherwise even a size-1 axis would multiply the tap count.
    auto tap = std::ranges::find(axis_taps_, clamped_index, &Tap::pixel);
    if (tap == axis_taps_.end()) tap = axis_taps_.insert(tap, {clamped_index, 0});
    tap->weight += weight;
  }

  GridSample op_;
  std::vector<Tap> taps_;
  std::vector<Tap> outer_taps_;
  std::vector<Tap> axis_taps_;
};

std::span<const int64_t> get_nchw_spatial_dims(const Shape& x) {
  INTARSIA_REQUIRE(x.size() >= 3, "input must have rank >= 3 (batch, channel and spatial axes), got shape {}",
                   to_string(x));
  return std::span(x).subspan(2);
}

}  // namespace

Types GridSample::infer(const Inputs& inputs) const {
  const Shape& x = inputs.shape(0);
  Shape grid(x.size(), free_dim);
  const int64_t spatial = std::ssize(get_nchw_spatial_dims(x));
  grid.back() = spatial;
  grid.front() = x[0];
  require_shape(inputs, 1, "the grid", grid);
  Shape shape = x;
  std::copy_n(inputs.shape(1).begin() + 1, spatial, shape.begin() + 2);
  return {{inputs.dtype(0), std::move(shape)}};
}

void GridSample::evaluate(const Inputs& inputs, Outputs outputs) const {
  const DoubleTensor x = DoubleTensor::from_tensor(inputs[0]);
  const ConstTensorRef grid = inputs[1];
  const auto dims = get_nchw_spatial_dims(x.shape);
  const int64_t area = compute_dim_product(dims);
  const int64_t points = compute_dim_product(get_nchw_spatial_dims(outputs[0].shape()));
  Stencil stencil(*this);
  for (int64_t point = 0; point < x.shape[0] * points; ++point) {
    stencil.reset();
    for (size_t axis = 0; axis < dims.size(); ++axis) {
      const double fraction = (grid.get_double((point + 1) * dims.size() - 1 - axis) + 1) / 2;
      const double coordinate = align_corners ? fraction * (dims[axis] - 1) : fraction * dims[axis] - 0.5;
      // For a float32 grid, ties between two pixels are determined in float32.
      const bool rounds_to_float32 = mode == ResizeMode::nearest && grid.dtype() != DataType::float64;
      stencil.add_axis(rounds_to_float32 ? static_cast<float>(coordinate) : coordinate, dims[axis]);
    }
    for (int64_t c = 0; c < x.shape[1]; ++c) {
      const int64_t plane = point / points * x.shape[1] + c;
      outputs[0].set_double(plane * points + point % points, stencil.interpolate(x.values.data() + plane * area));
    }
  }
}

Attributes GridSample::attributes() const {
  return {{"mode", std::string(resize_mode_names[std::to_underlying(mode)])},
          {"padding", std::string(grid_padding_names[std::to_underlying(padding)])},
          {"align_corners", int64_t{align_corners}}};
}

Types DeformableIm2Col::infer(const Inputs& inputs) const {
  require_floats(inputs, {1, 2});
  const Shape& x = inputs.shape(0);
  const std::vector<WindowAxis> axes = window.resolve(get_nchw_spatial_dims(x), kernel);
  require_groups(x[1], groups);
  const auto make_shape = [&](int64_t count, int64_t multiplier) {
    Shape shape{x[0], compute_dim_product(Shape{count, multiplier, compute_dim_product(kernel)})};
    for (const WindowAxis& axis : axes) shape.push_back(axis.output);
    return shape;
  };
  INTARSIA_REQUIRE(inputs.has(1), "required input 1 (offsets) is missing");
  require_shape(inputs, 1, "the offsets", make_shape(groups, std::ssize(axes)));
  require_shape(inputs, 2, "the mask", make_shape(groups, 1));
  return {{inputs.dtype(0), make_shape(x[1], 1)}};
}

void DeformableIm2Col::evaluate(const Inputs& inputs, Outputs outputs) const {
  const DoubleTensor x = DoubleTensor::from_tensor(inputs[0]);
  const std::vector<WindowAxis> axes = window.resolve(get_nchw_spatial_dims(x.shape), kernel);
  const auto output_dims = get_nchw_spatial_dims(outputs[0].shape());
  const int64_t area = compute_dim_product(get_nchw_spatial_dims(x.shape));
  const int64_t windows = compute_dim_product(output_dims);
  const int64_t taps = compute_dim_product(kernel);
  const int64_t channels = x.shape[1] / groups;
  Stencil stencil(GridSample{});
  Shape tap(axes.size());
  Shape output_index(axes.size());
  // Each row is one (image, group, tap).
  for (int64_t row = 0; row < x.shape[0] * groups * taps; ++row, intarsia::increment_index(tap, kernel)) {
    for (int64_t w = 0; w < windows; ++w, intarsia::increment_index(output_index, output_dims)) {
      stencil.reset();
      for (size_t i = 0; i < axes.size(); ++i) {
        const int64_t base_coordinate =
            output_index[i] * axes[i].stride + tap[i] * axes[i].dilation - axes[i].pad_begin;
        stencil.add_axis(base_coordinate + inputs[1].get_double((row * axes.size() + i) * windows + w), axes[i].input);
      }
      const double scale = inputs.has(2) ? inputs[2].get_double(row * windows + w) : 1;
      for (int64_t plane = row / taps * channels; plane < (row / taps + 1) * channels; ++plane) {
        outputs[0].set_double((plane * taps + row % taps) * windows + w,
                              scale * stencil.interpolate(x.values.data() + plane * area));
      }
    }
  }
}

Attributes DeformableIm2Col::attributes() const {
  Attributes result = window.attributes();
  result.push_back({"kernel", kernel});
  result.push_back({"groups", groups});
  return result;
}

}  // namespace intarsia::ops
