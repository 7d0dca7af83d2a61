#include "ops/nn/pool.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/checked_math.h"
#include "base/error.h"

namespace intarsia::ops {

std::vector<WindowAxis> Pool::resolve_axes(const Shape& x) const {
  INTARSIA_REQUIRE(!std::ranges::contains(kernel, free_dim), "kernel dimensions must be positive, got {}",
                   to_string(kernel));
  std::vector<WindowAxis> result = window.resolve(get_spatial_dims(x), kernel);
  checked_product(kernel);  // Tap indices are flat over the whole kernel, so its size must not overflow.
  return result;
}

Shape Pool::infer_output_shape(const Shape& x) const {
  const std::vector<WindowAxis> resolved = resolve_axes(x);
  return make_window_output_shape(x[0], resolved, x.back());
}

DoubleTensor Pool::apply(const DoubleTensor& x) const {
  DoubleTensor result = DoubleTensor::make_filled(infer_output_shape(x.shape), kind == PoolKind::max ? -INFINITY : 0);
  if (result.values.empty()) return result;
  const int64_t channels = x.shape.back();
  for_each_window(x.shape[0], resolve_axes(x.shape), channels, [&](const WindowPosition& position) {
    const double count = count_include_pad ? position.padded_tap_count : position.taps.size();
    for (int64_t c = 0; c < channels; ++c) {
      double& accumulator = result.values[position.pixel * channels + c];
      for (const WindowTap& tap : position.taps) {
        const double value = x.values[tap.pixel * channels + c];
        switch (kind) {
          case PoolKind::max: accumulator = std::max(accumulator, value); break;
          case PoolKind::average: accumulator += value; break;
          case PoolKind::lp: accumulator += std::pow(std::abs(value), p); break;
        }
      }
      if (kind == PoolKind::average) accumulator /= std::max(count, 1.0);
      if (kind == PoolKind::lp) accumulator = std::pow(accumulator, 1.0 / p);
    }
  });
  return result;
}

std::string_view Pool::name() const {
  constexpr std::string_view names[] = {"MaxPool", "AveragePool", "LpPool"};
  return names[std::to_underlying(kind)];
}

Types Pool::infer(const Inputs& inputs) const {
  const bool fits_int32 = is_integer(inputs.dtype(0)) && size_of(inputs.dtype(0)) <= 4;
  if (kind != PoolKind::max || !fits_int32) require_floats(inputs);
  INTARSIA_REQUIRE(p >= 1, "p must be positive, got {}", p);
  return {inputs.type(0).with_shape(infer_output_shape(inputs.shape(0)))};
}

void Pool::evaluate(const Inputs& inputs, Outputs outputs) const {
  DoubleTensor result = apply(DoubleTensor::from_tensor(inputs[0]));
  // A window that contains only padding produces the minimum value of the dtype.
  if (is_signed_integer(inputs.dtype(0))) {
    const double lowest = -std::ldexp(1.0, 8 * size_of(inputs.dtype(0)) - 1);
    for (double& value : result.values) value = std::max(value, lowest);
  }
  outputs[0].set_doubles(result.values);
}

Attributes Pool::attributes() const {
  Attributes result = window.attributes();
  result.insert(result.begin(), {"kernel", kernel});
  if (count_include_pad) result.push_back({"count_include_pad", int64_t{1}});
  if (kind == PoolKind::lp) result.push_back({"p", p});
  return result;
}

}  // namespace intarsia::ops
