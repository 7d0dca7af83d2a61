#include "ops/nn/softmax.h"

#include <algorithm>
#include <cmath>

#include "ir/shapes.h"
#include "ops/support/double_tensor.h"
#include "ops/support/element_iteration.h"

namespace intarsia::ops {

void softmax_in_place(std::span<double> row, bool log) {
  double row_max = -INFINITY;
  for (const double value : row) row_max = std::max(row_max, value);
  double row_sum = 0;
  for (const double value : row) row_sum += std::exp(value - row_max);
  for (double& value : row) value = log ? value - row_max - std::log(row_sum) : std::exp(value - row_max) / row_sum;
}

Types Softmax::infer(const Inputs& inputs) const {
  require_floats(inputs);
  normalize_axis(axis, inputs.rank(0));
  return {{inputs.dtype(0), inputs.shape(0)}};
}

void Softmax::evaluate(const Inputs& inputs, Outputs outputs) const {
  const ConstTensorRef x = inputs[0];
  const AxisDecomposition decomposition(x.shape(), normalize_axis(axis, x.rank()));
  std::vector<double> row(decomposition.axis_size);
  decomposition.for_each_outer_inner([&](int64_t outer, int64_t inner) {
    for (int64_t i = 0; i < decomposition.axis_size; ++i) row[i] = x.get_double(decomposition.at(outer, i, inner));
    softmax_in_place(row, log);
    for (int64_t i = 0; i < decomposition.axis_size; ++i)
      outputs[0].set_double(decomposition.at(outer, i, inner), row[i]);
  });
}

Attributes Softmax::attributes() const { return {{"axis", axis}}; }

}  // namespace intarsia::ops
