#include "ops/nn/conv.h"

#include "base/checked_math.h"
#include "base/error.h"
#include "ir/shapes.h"
#include "ops/support/epilogue.h"

namespace intarsia::ops {

std::vector<WindowAxis> Conv::resolve_axes(const Shape& x, const Shape& filter) const {
  const auto dims = get_spatial_dims(x);
  INTARSIA_REQUIRE(filter.size() == x.size(), "filter shape {} must have the same rank as input shape {}",
                   to_string(filter), to_string(x));
  return window.resolve(dims, std::span(filter).subspan(2));
}

Shape Conv::infer_accumulator_shape(const Shape& x, const Shape& filter) const {
  const std::vector<WindowAxis> resolved = resolve_axes(x, filter);
  require_groups(filter[0], groups);
  INTARSIA_REQUIRE(filter[1] == free_dim || are_dims_compatible(x.back(), checked_mul(filter[1], groups)),
                   "filter {} with groups={} expects {} input channels, but the input has {}", to_string(filter),
                   groups, filter[1] * groups, x.back());
  return make_window_output_shape(x[0], resolved, filter[0]);
}

DoubleTensor Conv::compute_accumulators(const DoubleTensor& x, const DoubleTensor& filter) const {
  DoubleTensor accumulators = DoubleTensor::make_filled(infer_accumulator_shape(x.shape, filter.shape));
  if (accumulators.values.empty() || filter.values.empty()) return accumulators;
  const int64_t channels = x.shape.back();
  const int64_t outputs = filter.shape[0];
  const int64_t group_channels = filter.shape[1];
  const int64_t group_outputs = outputs / groups;
  const int64_t taps = std::ssize(filter.values) / (outputs * group_channels);
  // Repack as [tap, channel, output], so that the inner loop is contiguous.
  const DoubleTensor weights =
      DoubleTensor{{outputs, group_channels, taps}, filter.values}.permute_axes(Shape{2, 1, 0});

  for_each_window(x.shape[0], resolve_axes(x.shape, filter.shape), group_channels * outputs,
                  [&](const WindowPosition& position) {
                    double* sum = &accumulators.values[position.pixel * outputs];
                    for (const WindowTap& tap : position.taps) {
                      for (int64_t group = 0; group < groups; ++group) {
                        for (int64_t c = 0; c < group_channels; ++c) {
                          const double input = x.values[tap.pixel * channels + group * group_channels + c];
                          const double* row = &weights.values[(tap.kernel * group_channels + c) * outputs];
                          for (int64_t o = group * group_outputs; o < (group + 1) * group_outputs; ++o)
                            sum[o] += input * row[o];
                        }
                      }
                    }
                  });
  return accumulators;
}

Types Conv::infer_unranked(const Inputs& inputs) const {
  if (!inputs.type(1).has_rank || inputs.has(3)) return {TensorType::unranked(inputs.dtype(0))};
  return {{inputs.dtype(0), infer_accumulator_shape(Shape(inputs.rank(1), free_dim), inputs.shape(1))}};
}

Types Conv::infer(const Inputs& inputs) const {
  require_floats(inputs, {1, 2, 3});
  return {infer_epilogue_type(inputs, infer_accumulator_shape(inputs.shape(0), inputs.shape(1)))};
}

void Conv::evaluate(const Inputs& inputs, Outputs outputs) const {
  write_epilogue(compute_accumulators(DoubleTensor::from_tensor(inputs[0]), DoubleTensor::from_tensor(inputs[1])),
                 inputs, activation, outputs[0]);
}

Attributes Conv::attributes() const {
  Attributes result = window.attributes();
  if (groups != 1) result.push_back({"groups", groups});
  append_activation(activation, result);
  return result;
}

}  // namespace intarsia::ops
