#include "kernels/reduce/reduce_internal.h"

namespace intarsia::kernels::INTARSIA_ISA::reductions {

/// Short rows are batched to amortize the horizontal sums, the square root and the division.
HWY_FLATTEN void normalize_rows(const ReduceParams& arguments, const LayerNormParams& layer_norm_arguments) {
  constexpr int64_t cached_floats = 2048;
  const ReduceParams params = arguments;
  const LayerNormParams layer_norm = layer_norm_arguments;
  const Floats inverse_length = splat(1 / static_cast<float>(params.length));
  const auto add = [](Floats a, Floats b) { return a + b; };
  const int64_t batch_size = min(cached_floats / params.length + 1, lanes);
  for (int64_t first = 0; first < params.count; first += batch_size) {
    const int64_t count = min(params.count - first, batch_size);
    const auto row = [&](int64_t i) {
      return reinterpret_cast<const float*>(params.x) + (first + i) * params.x_stride;
    };
    Floats accumulators[lanes];
    float means[lanes] = {};
    float inverse_stddevs[lanes];
    if (layer_norm.subtract_mean) {
      for (int64_t i = 0; i < count; ++i) accumulators[i] = sum_row_lanes(row(i), params.length, add);
      store(merge_lanes(accumulators, count, add) * inverse_length, means);
    }
    for (int64_t i = 0; i < count; ++i) {
      accumulators[i] =
          sum_row_lanes(row(i), params.length, [mean = splat(means[i])](Floats accumulator, Floats value) {
            return hn::MulAdd(value - mean, value - mean, accumulator);
          });
    }
    store(splat(1) /
              hn::Sqrt(hn::MulAdd(merge_lanes(accumulators, count, add), inverse_length, splat(layer_norm.epsilon))),
          inverse_stddevs);
    for (int64_t i = 0; i < count; ++i) {
      transform_row(row(i), params.length, reinterpret_cast<float*>(params.y) + (first + i) * params.y_stride,
                    [&, mean = splat(means[i]), inverse_stddev = splat(inverse_stddevs[i])](Floats value,
                                                                                            const auto& load_matching) {
                      return hn::MulAdd(
                          value - mean,
                          layer_norm.scale ? inverse_stddev * load_matching(layer_norm.scale) : inverse_stddev,
                          layer_norm.bias ? load_matching(layer_norm.bias) : splat(0));
                    });
    }
  }
}

}  // namespace intarsia::kernels::INTARSIA_ISA::reductions
