#include "ops/attention/attention.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "ir/shapes.h"
#include "ops/linalg/matmul.h"
#include "ops/nn/softmax.h"

namespace intarsia::ops {

Types Attention::infer(const Inputs& inputs) const {
  require_floats(inputs, {1, 2, 3});
  for (size_t i = 0; i < 3; ++i) {
    INTARSIA_REQUIRE(inputs.rank(i) >= 2, "input {} must have rank >= 2, got {}", i, to_string(inputs.type(i)));
  }
  Shape scores = MatMul{.transpose_b = true}.infer_accumulator_shape(inputs.shape(0), inputs.shape(1));
  if (inputs.has(3)) scores = broadcast_shapes(scores, inputs.shape(3));
  return {{inputs.dtype(0), MatMul{}.infer_accumulator_shape(scores, inputs.shape(2))}};
}

void Attention::evaluate(const Inputs& inputs, Outputs outputs) const {
  DoubleTensor scores = MatMul{.transpose_b = true}.compute_accumulators(DoubleTensor::from_tensor(inputs[0]),
                                                                         DoubleTensor::from_tensor(inputs[1]));
  for (double& score : scores.values) score *= scale;
  if (inputs.has(3)) {
    scores = scores.broadcast_to(broadcast_shapes(scores.shape, inputs.shape(3)));
    const DoubleTensor mask = DoubleTensor::from_tensor(inputs[3]).broadcast_to(scores.shape);
    for (size_t i = 0; i < scores.values.size(); ++i) scores.values[i] += mask.values[i];
  }
  const int64_t query_count = scores.shape[scores.shape.size() - 2];
  const int64_t key_count = scores.shape.back();
  for (int64_t r = 0; r * key_count < std::ssize(scores.values); ++r) {
    const std::span row(&scores.values[r * key_count], key_count);
    if (causal) std::ranges::fill(row.subspan(std::min(r % query_count + 1, key_count)), -INFINITY);
    if (zero_masked_rows && std::ranges::count(row, -INFINITY) == key_count) {
      std::ranges::fill(row, 0);
    } else {
      softmax_in_place(row);
    }
  }
  outputs[0].set_doubles(MatMul{}.compute_accumulators(scores, DoubleTensor::from_tensor(inputs[2])).values);
}

Attributes Attention::attributes() const {
  Attributes result{{"scale", scale}};
  if (causal) result.push_back({"causal", int64_t{1}});
  if (zero_masked_rows) result.push_back({"zero_masked_rows", int64_t{1}});
  return result;
}

}  // namespace intarsia::ops
