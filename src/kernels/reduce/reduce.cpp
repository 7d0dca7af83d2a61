#include "kernels/reduce/reduce.h"

#include "kernels/reduce/reduce_internal.h"

namespace intarsia::kernels::INTARSIA_ISA {
namespace reductions {
namespace {

struct Sum {
  static constexpr float identity = 0;
  static Floats step(Floats accumulator, Floats x) { return accumulator + x; }
  static Floats merge(Floats a, Floats b) { return a + b; }
  static Floats finalize(Floats accumulator, int64_t /*length*/) { return accumulator; }
};
struct Mean : Sum {
  static Floats finalize(Floats accumulator, int64_t length) { return accumulator / splat(static_cast<float>(length)); }
};
struct L1 : Sum {
  static Floats step(Floats accumulator, Floats x) { return accumulator + hn::Abs(x); }
};
struct SumSquare : Sum {
  static Floats step(Floats accumulator, Floats x) { return hn::MulAdd(x, x, accumulator); }
};
struct L2 : SumSquare {
  static Floats finalize(Floats accumulator, int64_t /*length*/) { return hn::Sqrt(accumulator); }
};
Floats multiply(Floats a, Floats b) { return a * b; }
template <Floats (*Combine)(Floats, Floats)>
struct BinaryReduction {
  static Floats step(Floats accumulator, Floats x) { return Combine(accumulator, x); }
  static Floats merge(Floats a, Floats b) { return Combine(a, b); }
  static Floats finalize(Floats accumulator, int64_t /*length*/) { return accumulator; }
};
struct Min : BinaryReduction<min_propagate_nan> {
  static constexpr float identity = infinity;
};
struct Max : BinaryReduction<max_propagate_nan> {
  static constexpr float identity = -infinity;
};
struct Product : BinaryReduction<multiply> {
  static constexpr float identity = 1;
};

template <typename Reduction>
HWY_FLATTEN void reduce_rows(const ReduceParams& arguments) {
  // Long rows are reduced in blocks to limit the accumulation of rounding error.
  constexpr int64_t block_size = 4096;
  const ReduceParams params = arguments;
  const Floats identity = splat(Reduction::identity);
  const auto step = [](Floats accumulator, Floats x) { return Reduction::step(accumulator, x); };
  const auto merge = [](Floats a, Floats b) { return Reduction::merge(a, b); };
  for (int64_t first = 0; first < params.count; first += lanes) {
    const int64_t count = min(params.count - first, lanes);
    Floats accumulators[lanes];
    for (int64_t i = 0; i < count; ++i) {
      const float* x = reinterpret_cast<const float*>(params.x) + (first + i) * params.x_stride;
      Floats accumulator = reduce_row_lanes(x, min(params.length, block_size), identity, step, merge);
      for (int64_t offset = block_size; offset < params.length; offset += block_size) {
        accumulator = merge(
            accumulator, reduce_row_lanes(x + offset, min(params.length - offset, block_size), identity, step, merge));
      }
      accumulators[i] = accumulator;
    }
    float* y = reinterpret_cast<float*>(params.y) + first * params.y_stride;
    float results[lanes];
    LaneMask(count).store(Reduction::finalize(merge_lanes(accumulators, count, merge), params.length),
                          params.y_stride == 1 ? y : results);
    for (int64_t i = 0; params.y_stride != 1 && i < count; ++i) y[i * params.y_stride] = results[i];
  }
}

/// Processes a block of rows across all columns at a time, so that memory access is nearly sequential.
template <typename Reduction>
HWY_FLATTEN void reduce_columns(const ReduceParams& arguments) {
  const ReduceParams params = arguments;
  constexpr int64_t block_size = 32;
  for (int64_t row_begin = 0; row_begin < params.length; row_begin += block_size) {
    const int64_t row_end = min(row_begin + block_size, params.length);
    for_each_column_vector<float, float>(params, [&](const float* x, float* y, int64_t count) {
      const LaneMask mask(count);
      Floats even = splat(Reduction::identity);
      Floats odd = even;
      int64_t row = row_begin;
      for (; row + 2 <= row_end; row += 2) {
        even = Reduction::step(even, mask.load(x + row * params.x_stride));
        odd = Reduction::step(odd, mask.load(x + (row + 1) * params.x_stride));
      }
      if (row < row_end) even = Reduction::step(even, mask.load(x + row * params.x_stride));
      Floats accumulator = Reduction::merge(even, odd);
      if (row_begin > 0) accumulator = Reduction::merge(accumulator, mask.load(y));
      mask.store(row_end == params.length ? Reduction::finalize(accumulator, params.length) : accumulator, y);
    });
  }
}

template <typename Reduction>
constexpr ReduceFunctions reduction_functions = {reduce_rows<Reduction>, reduce_columns<Reduction>};

constexpr ReduceKernels kernel_table = {
    .sum = reduction_functions<Sum>,
    .mean = reduction_functions<Mean>,
    .min = reduction_functions<Min>,
    .max = reduction_functions<Max>,
    .product = reduction_functions<Product>,
    .l1 = reduction_functions<L1>,
    .l2 = reduction_functions<L2>,
    .sum_square = reduction_functions<SumSquare>,
    .softmax = {compute_softmax_rows, compute_softmax_columns<false>},
    .log_softmax = {compute_log_softmax_rows, compute_softmax_columns<true>},
    .select_argminmax = select_argminmax,
    .select_quantized_sum = select_quantized_sum,
    .normalize_rows = normalize_rows,
};

}  // namespace
}  // namespace reductions

extern constinit const ReduceKernels reduce_kernels = reductions::kernel_table;

}  // namespace intarsia::kernels::INTARSIA_ISA
