#include "kernels/reduce/reduce_internal.h"

namespace intarsia::kernels::INTARSIA_ISA::reductions {

HWY_FLATTEN void compute_softmax_rows(const ReduceParams& params) {
  for_each_row<float, float>(params, [](const float* x, float* y, int64_t length) {
    compute_softmax_row(x, length, compute_row_max(x, length), y);
  });
}

HWY_FLATTEN void compute_log_softmax_rows(const ReduceParams& params) {
  for_each_row<float, float>(params, [](const float* x, float* y, int64_t length) {
    const Floats max_value = compute_row_max(x, length);
    const Floats acc = sum_row_lanes(x, length, [&](Floats accumulator, Floats value) {
      return accumulator + compute_shifted_exp(value, max_value);
    });
    const Floats offset = compute_log(hn::SumOfLanes(f32, acc));
    transform_row(x, length, y,
                  [&](Floats value, const auto& /*load_matching*/) { return value - max_value - offset; });
  });
}

template <bool IsLog>
HWY_FLATTEN void compute_softmax_columns(const ReduceParams& arguments) {
  const ReduceParams params = arguments;
  for_each_column_vector<float, float>(params, [&](const float* x, float* y, int64_t count) {
    const LaneMask mask(count);
    Floats max_value = splat(-infinity);
    for (int64_t i = 0; i < params.length; ++i) max_value = hn::Max(mask.load(x + i * params.x_stride), max_value);
    Floats accumulator = splat(0);
    for (int64_t i = 0; i < params.length; ++i) {
      const Floats value = mask.load(x + i * params.x_stride);
      const Floats weight = compute_shifted_exp(value, max_value);
      accumulator += weight;
      mask.store(IsLog ? value - max_value : weight, y + i * params.y_stride);
    }
    const Floats normalizer = IsLog ? compute_log(accumulator) : splat(1) / accumulator;
    for (int64_t i = 0; i < params.length; ++i) {
      const Floats value = mask.load(y + i * params.y_stride);
      mask.store(IsLog ? value - normalizer : value * normalizer, y + i * params.y_stride);
    }
  });
}

template void compute_softmax_columns<false>(const ReduceParams& arguments);
template void compute_softmax_columns<true>(const ReduceParams& arguments);

}  // namespace intarsia::kernels::INTARSIA_ISA::reductions
