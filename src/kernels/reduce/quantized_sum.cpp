#include "kernels/reduce/reduce_internal.h"

namespace intarsia::kernels::INTARSIA_ISA::reductions {
namespace {

template <bool IsMean>
HWY_INLINE float finalize_quantized_sum(int32_t sum, const ReduceParams& params) {
  const auto length = static_cast<double>(params.length);
  return static_cast<float>((sum - length * params.zero_point) / (IsMean ? length : 1));
}

template <typename T, bool IsMean>
HWY_FLATTEN void sum_quantized_rows(const ReduceParams& params) {
  for_each_row<T, float>(params, [&](const T* x, float* y, int64_t length) {
    Integers acc = hn::Zero(i32);
    for (int64_t i = 0; i < length; i += lanes) acc += load_quantized(x + i, min(length - i, lanes));
    *y = finalize_quantized_sum<IsMean>(hn::GetLane(hn::SumOfLanes(i32, acc)), params);
  });
}

template <typename T, bool IsMean>
HWY_FLATTEN void sum_quantized_columns(const ReduceParams& arguments) {
  const ReduceParams params = arguments;
  for_each_column_vector<T, float>(params, [&](const T* x, float* y, int64_t count) {
    // The last vector overlaps its predecessor if possible, because partial loads are slow on most instruction sets.
    const int64_t overlap = params.count < lanes ? 0 : lanes - count;
    Integers acc = hn::Zero(i32);
    for (int64_t i = 0; i < params.length; ++i)
      acc += load_quantized(x - overlap + i * params.x_stride, count + overlap);
    int32_t accumulators[lanes];
    float results[lanes];
    hn::StoreU(acc, i32, accumulators);
    for (int i = 0; i < lanes; ++i) results[i] = finalize_quantized_sum<IsMean>(accumulators[i], params);
    LaneMask(count + overlap).store(load(results), y - overlap);
  });
}

template <typename T>
constexpr ReduceFunctions quantized_sum_functions[] = {{sum_quantized_rows<T, false>, sum_quantized_columns<T, false>},
                                                       {sum_quantized_rows<T, true>, sum_quantized_columns<T, true>}};

}  // namespace

const ReduceFunctions* select_quantized_sum(DataType dtype, bool is_mean) {
  switch (dtype) {
    case DataType::int8: return &quantized_sum_functions<int8_t>[is_mean];
    case DataType::uint8: return &quantized_sum_functions<uint8_t>[is_mean];
    case DataType::int16: return &quantized_sum_functions<int16_t>[is_mean];
    default: return nullptr;
  }
}

}  // namespace intarsia::kernels::INTARSIA_ISA::reductions
