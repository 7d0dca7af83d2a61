#include "ops/nn/layer_norm.h"

#include <cmath>

#include "ir/shapes.h"
#include "ops/support/double_tensor.h"

namespace intarsia::ops {

void LayerNorm::normalize(std::span<double> row) const {
  double sum = 0;
  for (const double value : row) sum += value;
  const double mean = rms ? 0 : sum / row.size();
  double sum_of_squares = 0;
  for (const double value : row) sum_of_squares += (value - mean) * (value - mean);
  const double deviation = std::sqrt(sum_of_squares / row.size() + epsilon);
  for (double& value : row) value = (value - mean) / deviation;
}

Types LayerNorm::infer(const Inputs& inputs) const {
  require_floats(inputs, {1, 2});
  normalize_axis(axis, inputs.rank(0));
  if (inputs.has(1)) require_broadcasts_to("the scale", inputs.shape(1), inputs.shape(0));
  if (inputs.has(2)) require_broadcasts_to("the bias", inputs.shape(2), inputs.shape(0));
  return {{inputs.dtype(0), inputs.shape(0)}};
}

void LayerNorm::evaluate(const Inputs& inputs, Outputs outputs) const {
  DoubleTensor x = DoubleTensor::from_tensor(inputs[0]);
  const int64_t dim_size = compute_dim_product(std::span(x.shape).subspan(normalize_axis(axis, inputs.rank(0))));
  for (size_t first = 0; first < x.values.size(); first += dim_size) {
    normalize(std::span(x.values).subspan(first, dim_size));
  }
  const DoubleTensor scale = inputs.has(1) ? DoubleTensor::from_tensor(inputs[1]).broadcast_to(x.shape)
                                           : DoubleTensor::make_filled(x.shape, 1);
  const DoubleTensor bias =
      inputs.has(2) ? DoubleTensor::from_tensor(inputs[2]).broadcast_to(x.shape) : DoubleTensor::make_filled(x.shape);
  for (size_t i = 0; i < x.values.size(); ++i) outputs[0].set_double(i, x.values[i] * scale.values[i] + bias.values[i]);
}

Attributes LayerNorm::attributes() const { return {{"axis", axis}, {"epsilon", epsilon}}; }

}  // namespace intarsia::ops
