#include "ops/linalg/matmul.h"

#include "base/cancellation_poller.h"
#include "base/checked_math.h"
#include "base/error.h"
#include "ir/shapes.h"
#include "ops/support/epilogue.h"

namespace intarsia::ops {
namespace {

/// An operand as a batch of matrices, after its transpose.
struct MatrixBatch {
  Shape batch;
  int64_t outer = 1;   ///< M or N; 1 for a vector.
  int64_t k_size = 1;  ///< K, the reduction dimension.
  bool is_k_last = true;

  MatrixBatch(const Shape& shape, bool last) : k_size(shape.back()) {
    if (shape.size() == 1) return;
    batch.assign(shape.begin(), shape.end() - 2);
    outer = shape[shape.size() - 2];
    is_k_last = last;
    if (!last) std::swap(outer, k_size);
  }
};

/// Adds a @ b to `accumulators`, which must not be empty.
template <typename T>
void accumulate_batched_matmul(const MatrixBatch& left, const T* a, const MatrixBatch& right, const T* b,
                               T* accumulators) {
  const Shape batch = broadcast_shapes(left.batch, right.batch);
  const Layout a_batches = Layout::make_dense(left.batch).broadcast_to(batch);
  const Layout b_batches = Layout::make_dense(right.batch).broadcast_to(batch);
  const int64_t rows = left.outer;
  const int64_t k_size = left.k_size;
  const int64_t columns = right.outer;
  std::vector<T> row(k_size);
  std::vector<int64_t> index(batch.size());
  do {
    const T* a_matrix = a;
    const T* b_matrix = b;
    for (size_t axis = 0; axis < batch.size(); ++axis) {
      a_matrix += index[axis] * a_batches.strides[axis] * rows * k_size;
      b_matrix += index[axis] * b_batches.strides[axis] * k_size * columns;
    }
    for (int64_t i = 0; i < rows; ++i, accumulators += columns) {
      poll_cancellation(k_size * columns);
      for (int64_t k = 0; k < k_size; ++k) row[k] = a_matrix[left.is_k_last ? i * k_size + k : k * rows + i];
      if (right.is_k_last) {
        for (int64_t j = 0; j < columns; ++j) {
          T sum = 0;
          for (int64_t k = 0; k < k_size; ++k) sum += row[k] * b_matrix[j * k_size + k];
          accumulators[j] += sum;
        }
      } else {
        for (int64_t k = 0; k < k_size; ++k) {
          const T factor = row[k];
          for (int64_t j = 0; j < columns; ++j) accumulators[j] += factor * b_matrix[k * columns + j];
        }
      }
    }
  } while (intarsia::increment_index(index, batch));
}

}  // namespace

Shape MatMul::infer_accumulator_shape(const Shape& a, const Shape& b) const {
  INTARSIA_REQUIRE(!a.empty() && !b.empty(), "MatMul operands must have rank >= 1, got shapes {} and {}", to_string(a),
                   to_string(b));
  const MatrixBatch left(a, !transpose_a);
  const MatrixBatch right(b, transpose_b);
  INTARSIA_REQUIRE(are_dims_compatible(left.k_size, right.k_size),
                   "cannot multiply {} by {}: the inner dimensions are {} and {}", to_string(a), to_string(b),
                   left.k_size, right.k_size);
  Shape shape = broadcast_shapes(left.batch, right.batch);
  if (a.size() > 1) shape.push_back(left.outer);
  if (b.size() > 1) shape.push_back(right.outer);
  return shape;
}

DoubleTensor MatMul::compute_accumulators(const DoubleTensor& a, const DoubleTensor& b) const {
  DoubleTensor accumulators = DoubleTensor::make_filled(infer_accumulator_shape(a.shape, b.shape));
  if (accumulators.values.empty()) return accumulators;
  accumulate_batched_matmul({a.shape, !transpose_a}, a.values.data(), {b.shape, transpose_b}, b.values.data(),
                            accumulators.values.data());
  return accumulators;
}

Types MatMul::infer(const Inputs& inputs) const {
  const bool is_integer_matmul = is_integer(inputs.dtype(0)) && inputs.dtype(1) == inputs.dtype(0) && !inputs.has(2) &&
                                 !inputs.has(3) && !activation;
  if (!is_integer_matmul) require_floats(inputs, {1, 2, 3});
  INTARSIA_REQUIRE(!inputs.has(2) || inputs.rank(1) >= 2, "a bias requires b to have rank >= 2, got shape {}",
                   to_string(inputs.shape(1)));
  return {infer_epilogue_type(inputs, infer_accumulator_shape(inputs.shape(0), inputs.shape(1)))};
}

void MatMul::evaluate(const Inputs& inputs, Outputs outputs) const {
  if (is_floating(inputs.dtype(0))) {
    return write_epilogue(
        compute_accumulators(DoubleTensor::from_tensor(inputs[0]), DoubleTensor::from_tensor(inputs[1])), inputs,
        activation, outputs[0]);
  }
  std::vector<int64_t> accumulators(outputs[0].size());
  if (accumulators.empty()) return;
  std::vector<int64_t> a = inputs[0].to_int64s();
  std::vector<int64_t> b = inputs[1].to_int64s();
  const auto as_unsigned = [](std::vector<int64_t>& values) { return reinterpret_cast<uint64_t*>(values.data()); };
  accumulate_batched_matmul<uint64_t>({inputs.shape(0), !transpose_a}, as_unsigned(a), {inputs.shape(1), transpose_b},
                                      as_unsigned(b), as_unsigned(accumulators));
  outputs[0].set_int64s(accumulators);
}

Attributes MatMul::attributes() const {
  Attributes result;
  if (transpose_a) result.push_back({"transpose_a", int64_t{1}});
  if (transpose_b) result.push_back({"transpose_b", int64_t{1}});
  append_activation(activation, result);
  return result;
}

}  // namespace intarsia::ops
