#pragma once

#include "kernels/reduce/reduce.h"
#include "kernels/simd/masked_load_store.h"
#include "kernels/simd/row_math.h"

/// The entry points of `ReduceKernels` that are defined outside reduce.cpp, and the loops that these files share.
namespace intarsia::kernels::INTARSIA_ISA::reductions {

HWY_FLATTEN void compute_softmax_rows(const ReduceParams& params);
HWY_FLATTEN void compute_log_softmax_rows(const ReduceParams& params);
template <bool IsLog>
HWY_FLATTEN void compute_softmax_columns(const ReduceParams& arguments);
HWY_FLATTEN void normalize_rows(const ReduceParams& arguments, const LayerNormParams& layer_norm_arguments);
const ReduceFunctions* select_argminmax(DataType dtype, bool is_max);
const ReduceFunctions* select_quantized_sum(DataType dtype, bool is_mean);

template <typename X, typename Y, typename Body>
HWY_INLINE void for_each_row(const ReduceParams params, const Body& body) {
  for (int64_t i = 0; i < params.count; ++i) {
    body(reinterpret_cast<const X*>(params.x) + i * params.x_stride,
         reinterpret_cast<Y*>(params.y) + i * params.y_stride, params.length);
  }
}

/// Calls `body(x, y, count)` for each vector of adjacent columns.
template <typename X, typename Y, typename Body>
HWY_INLINE void for_each_column_vector(const ReduceParams& params, const Body& body) {
  for (int64_t i = 0; i < params.count; i += lanes) {
    body(reinterpret_cast<const X*>(params.x) + i, reinterpret_cast<Y*>(params.y) + i, min(params.count - i, lanes));
  }
}

/// Lane i of the result is the horizontal reduction of `accumulators[i]`, for i < `count`. Each round packs two vectors
/// into one and halves the lanes per accumulator, which amortizes the shuffles.
template <typename Vector, typename Merge>
HWY_INLINE Vector merge_lanes(Vector (&accumulators)[lanes], int64_t count, const Merge& merge) {
  const hn::DFromV<Vector> tag;
  const auto pack = [&](Vector lower, Vector upper) {
    return merge(hn::ConcatEven(tag, upper, lower), hn::ConcatOdd(tag, upper, lower));
  };
  if (count == lanes) {
    Vector tree[2 * lanes];
    INTARSIA_UNROLL
    for (int i = 2 * lanes - 1; i > 0; --i)
      tree[i] = i >= lanes ? accumulators[i - lanes] : pack(tree[2 * i], tree[2 * i + 1]);
    return tree[1];
  }
  INTARSIA_UNROLL
  for (int round = 1; round < lanes; round *= 2, count = (count + 1) / 2) {
    for (int64_t i = 0; i < count; i += 2)
      accumulators[i / 2] = pack(accumulators[i], accumulators[min(i + 1, count - 1)]);
  }
  return accumulators[0];
}

/// y[i] = function(x[i], load_matching), where `load_matching(row)` loads the same elements of another row.
template <typename Function>
HWY_INLINE void transform_row(const float* x, int64_t length, float* y, const Function& function) {
  const int64_t last = get_last_vector_offset(length);
  for (int64_t i = 0; i < last; i += lanes) {
    store(function(load(x + i), [i](const float* row) { return load(row + i); }), y + i);
  }
  const LaneMask mask(length - last);
  mask.store(function(mask.load(x + last), [&](const float* row) { return mask.load(row + last); }), y + last);
}

template <typename T>
HWY_INLINE Integers load_quantized(const T* x, int64_t count) {
  const hn::Rebind<T, decltype(f32)> tag;
  return hn::PromoteTo(i32, count == lanes ? hn::LoadU(tag, x) : load_first(tag, x, count));
}

}  // namespace intarsia::kernels::INTARSIA_ISA::reductions
