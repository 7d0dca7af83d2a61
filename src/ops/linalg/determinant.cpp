#include "ops/linalg/determinant.h"

#include <algorithm>
#include <cmath>

#include "base/cancellation_poller.h"
#include "base/error.h"
#include "ir/shapes.h"

namespace intarsia::ops {
namespace {

/// Gaussian elimination with partial pivoting, in place.
double compute_determinant_in_place(double* matrix, int64_t order) {
  const auto row = [&](int64_t index) { return matrix + index * order; };
  double determinant = 1;
  for (int64_t k = 0; k < order; ++k) {
    poll_cancellation((order - k) * (order - k));
    int64_t pivot = k;
    for (int64_t i = k + 1; i < order; ++i) {
      if (std::abs(row(i)[k]) > std::abs(row(pivot)[k])) pivot = i;
    }
    if (pivot != k) {
      std::swap_ranges(row(k), row(k + 1), row(pivot));
      determinant = -determinant;
    }
    if (row(k)[k] == 0) return 0;
    determinant *= row(k)[k];
    for (int64_t i = k + 1; i < order; ++i) {
      const double factor = row(i)[k] / row(k)[k];
      for (int64_t j = k + 1; j < order; ++j) row(i)[j] -= factor * row(k)[j];
    }
  }
  return determinant;
}

}  // namespace

Types Determinant::infer(const Inputs& inputs) const {
  const TensorType& x = inputs.type(0);
  INTARSIA_REQUIRE(is_floating(x.dtype) && x.rank() >= 2 && are_dims_compatible(x.shape.back(), x.shape[x.rank() - 2]),
                   "input must be square floating-point matrices, got {}", to_string(x));
  return {{x.dtype, Shape(x.shape.begin(), x.shape.end() - 2)}};
}

void Determinant::evaluate(const Inputs& inputs, Outputs outputs) const {
  std::vector<double> matrices = inputs[0].to_doubles();
  const int64_t order = inputs.shape(0).back();
  for (int64_t n = 0, count = outputs[0].size(); n < count; ++n) {
    outputs[0].set_double(n, compute_determinant_in_place(matrices.data() + n * order * order, order));
  }
}

}  // namespace intarsia::ops
