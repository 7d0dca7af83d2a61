#include "ops/attention/linear_attention.h"

#include <algorithm>
#include <cmath>

#include "base/cancellation_poller.h"
#include "base/error.h"
#include "ops/support/double_tensor.h"

namespace intarsia::ops {
namespace {

/// Computes result = vector @ matrix, where `vector` has `rows` elements.
void multiply_vector_matrix(const double* vector, int64_t rows, const double* matrix, std::span<double> result) {
  std::ranges::fill(result, 0);
  for (int64_t i = 0; i < rows; ++i) {
    for (size_t j = 0; j < result.size(); ++j) result[j] += vector[i] * matrix[i * result.size() + j];
  }
}

}  // namespace

Types LinearAttention::infer_unranked(const Inputs& inputs) const {
  return {{inputs.dtype(0), Shape(4, free_dim)}, {inputs.dtype(inputs.has(3) ? 3 : 0), Shape(4, free_dim)}};
}

Types LinearAttention::infer(const Inputs& inputs) const {
  require_floats(inputs, {1, 2, 4, 5});
  INTARSIA_REQUIRE(inputs.rank(0) == 4 && inputs.rank(1) == 4 && inputs.rank(2) == 4,
                   "query, key and value must have rank 4, got ranks {}, {} and {}", inputs.rank(0), inputs.rank(1),
                   inputs.rank(2));
  const Shape& q = inputs.shape(0);
  const int64_t head_count = inputs.shape(1)[2];
  const int64_t value_dim = inputs.shape(2)[3];
  INTARSIA_REQUIRE(head_count == free_dim || q[2] == free_dim || (head_count > 0 && q[2] % head_count == 0),
                   "query head count {} must be a multiple of key head count {}", q[2], head_count);
  require_shape(inputs, 1, "the key", {q[0], q[1], head_count, q[3]});
  require_shape(inputs, 2, "the value", {q[0], q[1], head_count, value_dim});
  require_shape(inputs, 3, "the state", {q[0], head_count, q[3], value_dim});
  if (inputs.has(4)) require_broadcasts_to("the decay", inputs.shape(4), inputs.shape(1));
  if (inputs.has(5)) require_broadcasts_to("the rate", inputs.shape(5), {q[0], q[1], head_count});
  return {{inputs.dtype(0), {q[0], q[1], q[2], value_dim}},
          {inputs.dtype(inputs.has(3) ? 3 : 0), {q[0], head_count, q[3], value_dim}}};
}

void LinearAttention::evaluate(const Inputs& inputs, Outputs outputs) const {
  const DoubleTensor q = DoubleTensor::from_tensor(inputs[0]);
  const DoubleTensor k = DoubleTensor::from_tensor(inputs[1]);
  DoubleTensor v = DoubleTensor::from_tensor(inputs[2]);
  const int64_t step_count = k.shape[1];
  const int64_t head_count = k.shape[2];
  const int64_t key_dim = k.shape[3];
  const int64_t value_dim = v.shape[3];
  const int64_t queries_per_head = q.shape[2] / head_count;
  DoubleTensor state =
      inputs.has(3) ? DoubleTensor::from_tensor(inputs[3]) : DoubleTensor::make_filled(outputs[1].shape());
  const DoubleTensor decay =
      inputs.has(4) ? DoubleTensor::from_tensor(inputs[4]).broadcast_to(k.shape) : DoubleTensor::make_filled(k.shape);
  const DoubleTensor rate =
      inputs.has(5) ? DoubleTensor::from_tensor(inputs[5]).broadcast_to({k.shape[0], step_count, head_count})
                    : DoubleTensor{};
  const double factor = scale != 0 ? scale : 1 / std::sqrt(key_dim);
  std::vector<double> row_output(value_dim);
  // Each row is one (batch, time step, head).
  for (int64_t row = 0; row * value_dim < std::ssize(v.values); ++row) {
    double* matrix =
        state.values.data() + (row / (step_count * head_count) * head_count + row % head_count) * key_dim * value_dim;
    poll_cancellation((queries_per_head + 1) * key_dim * value_dim);
    const double* key = k.values.data() + row * key_dim;
    double* value = &v.values[row * value_dim];
    for (int64_t i = 0; i < key_dim; ++i) {
      const double decay_factor = std::exp(decay.values[row * key_dim + i]);
      for (int64_t j = 0; j < value_dim; ++j) matrix[i * value_dim + j] *= decay_factor;
    }
    if (inputs.has(5)) {
      multiply_vector_matrix(key, key_dim, matrix, row_output);
      for (int64_t j = 0; j < value_dim; ++j) value[j] = rate.values[row] * (value[j] - row_output[j]);
    }
    for (int64_t i = 0; i < key_dim; ++i) {
      for (int64_t j = 0; j < value_dim; ++j) matrix[i * value_dim + j] += key[i] * value[j];
    }
    for (int64_t query = row * queries_per_head; query < (row + 1) * queries_per_head; ++query) {
      multiply_vector_matrix(q.values.data() + query * key_dim, key_dim, matrix, row_output);
      for (int64_t j = 0; j < value_dim; ++j) outputs[0].set_double(query * value_dim + j, factor * row_output[j]);
    }
  }
  outputs[1].set_doubles(state.values);
}

Attributes LinearAttention::attributes() const { return {{"scale", scale}}; }

}  // namespace intarsia::ops
