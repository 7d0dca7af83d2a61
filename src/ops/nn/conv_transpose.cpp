#include "ops/nn/conv_transpose.h"

#include <algorithm>

#include "base/checked_math.h"
#include "base/error.h"
#include "ir/shapes.h"
#include "ops/support/epilogue.h"

namespace intarsia::ops {

std::vector<WindowAxis> ConvTranspose::resolve_axes(const Shape& x, const Shape& filter) const {
  const auto dims = get_spatial_dims(x);
  INTARSIA_REQUIRE(filter.size() == x.size(), "filter shape {} must have the same rank as input shape {}",
                   to_string(filter), to_string(x));
  for (const std::vector<int64_t>* values : {&output_padding, &output_shape}) {
    INTARSIA_REQUIRE(values->empty() || (values->size() == dims.size() && std::ranges::min(*values) >= 0 &&
                                         std::ranges::max(*values) <= INT32_MAX),
                     "output_padding and output_shape must have {} entries in [0, {}], got {}", dims.size(), INT32_MAX,
                     to_string(*values));
  }
  std::vector<WindowAxis> result = window.get_explicit_axes(dims, std::span(filter).subspan(2));
  for (size_t i = 0; i < result.size(); ++i) {
    WindowAxis& axis = result[i];
    if (!output_shape.empty()) axis.output = output_shape[i];
    if (axis.input == free_dim || axis.kernel == free_dim) continue;
    const int64_t unpadded_size = checked_add(checked_mul(axis.input - 1, axis.stride),
                                              checked_add(axis.span(), output_padding.empty() ? 0 : output_padding[i]));
    if (output_shape.empty() && window.auto_pad == AutoPad::none) {
      axis.output = unpadded_size - axis.pad_begin - axis.pad_end;
      INTARSIA_REQUIRE(axis.output >= 0, "pads {} and {} exceed the unpadded output dimension {}", axis.pad_begin,
                       axis.pad_end, unpadded_size);
      continue;
    }
    if (output_shape.empty()) axis.output = checked_mul(axis.input, axis.stride);
    const int64_t excess = checked_add(unpadded_size, -axis.output);
    const int64_t cropped = std::max<int64_t>(excess, 0);
    axis.pad_begin = window.auto_pad == AutoPad::same_upper ? cropped / 2 : cropped - cropped / 2;
    axis.pad_end = excess - axis.pad_begin;
  }
  return result;
}

Shape ConvTranspose::infer_accumulator_shape(const Shape& x, const Shape& filter) const {
  const std::vector<WindowAxis> resolved = resolve_axes(x, filter);
  require_groups(filter[0], groups);
  INTARSIA_REQUIRE(are_dims_compatible(x.back(), filter[0]),
                   "filter {} expects {} input channels, but the input has {}", to_string(filter), filter[0], x.back());
  return make_window_output_shape(x[0], resolved, compute_dim_product(Shape{filter[1], groups}));
}

DoubleTensor ConvTranspose::compute_accumulators(const DoubleTensor& x, const DoubleTensor& filter) const {
  DoubleTensor accumulators = DoubleTensor::make_filled(infer_accumulator_shape(x.shape, filter.shape));
  if (accumulators.values.empty() || x.values.empty()) return accumulators;
  const int64_t channels = filter.shape[0];
  const int64_t group_outputs = filter.shape[1];
  const int64_t group_channels = channels / groups;
  const int64_t taps = std::ssize(filter.values) / (channels * group_outputs);
  // Repack as [tap, channel, output], so that the inner loop is contiguous.
  const DoubleTensor weights =
      DoubleTensor{{channels, group_outputs, taps}, filter.values}.permute_axes(Shape{2, 0, 1});

  // Each input pixel accumulates into the window that a convolution from the output to the input would read.
  std::vector<WindowAxis> reversed = resolve_axes(x.shape, filter.shape);
  for (WindowAxis& axis : reversed) std::swap(axis.input, axis.output);
  for_each_window(x.shape[0], reversed, channels * group_outputs, [&](const WindowPosition& position) {
    for (const WindowTap& tap : position.taps) {
      for (int64_t c = 0; c < channels; ++c) {
        const double input = x.values[position.pixel * channels + c];
        const double* row = &weights.values[(tap.kernel * channels + c) * group_outputs];
        double* sum = &accumulators.values[(tap.pixel * groups + c / group_channels) * group_outputs];
        for (int64_t o = 0; o < group_outputs; ++o) sum[o] += input * row[o];
      }
    }
  });
  return accumulators;
}

Types ConvTranspose::infer(const Inputs& inputs) const {
  require_floats(inputs, {1, 2});
  INTARSIA_REQUIRE(!inputs.has(3), "expected at most 3 inputs, got {}", inputs.size());
  return {infer_epilogue_type(inputs, infer_accumulator_shape(inputs.shape(0), inputs.shape(1)))};
}

void ConvTranspose::evaluate(const Inputs& inputs, Outputs outputs) const {
  write_epilogue(compute_accumulators(DoubleTensor::from_tensor(inputs[0]), DoubleTensor::from_tensor(inputs[1])),
                 inputs, std::nullopt, outputs[0]);
}

Attributes ConvTranspose::attributes() const {
  Attributes result = window.attributes();
  if (groups != 1) result.push_back({"groups", groups});
  if (!output_padding.empty()) result.push_back({"output_padding", output_padding});
  if (!output_shape.empty()) result.push_back({"output_shape", output_shape});
  return result;
}

}  // namespace intarsia::ops
