#include "kernels/reduce/reduce_internal.h"

namespace intarsia::kernels::INTARSIA_ISA::reductions {
namespace {

/// Loads up to one vector of elements as int32 keys, such that the largest key is the maximum if `IsMax`, and the
/// minimum otherwise.
template <bool IsMax, typename T>
HWY_INLINE Integers load_sort_keys(const T* x, int64_t count) {
  Integers keys;
  if constexpr (std::is_same_v<T, float>) {
    const Floats values = LaneMask(count).load(x);
    const Integers magnitude = hn::BitCast(i32, hn::Abs(values));
    keys = hn::IfThenElse(magnitude > hn::BitCast(i32, splat(infinity)), hn::Set(i32, INT32_MAX),
                          hn::IfNegativeThenElse(hn::BitCast(i32, values), hn::Neg(magnitude), magnitude));
  } else {
    keys = load_quantized(x, count);
  }
  return IsMax ? keys : hn::Not(keys);
}

/// The running maximum key in each lane, and its index.
struct ArgMaxState {
  Integers key = hn::Set(i32, INT32_MIN);
  Integers index = hn::Zero(i32);

  HWY_INLINE void update(Integers keys, Integers indices) {
    index = hn::IfThenElse(keys > key, indices, index);
    key = hn::Max(keys, key);
  }
};

/// Calls `visit(keys, indices)` for each vector of a row. Lanes past the end of the row have the key INT32_MIN.
template <bool IsMax, int KeyShift, typename T, typename Visit>
HWY_INLINE void visit_keys(const T* x, int64_t length, const Visit& visit) {
  const auto keys = [&](int64_t start, int64_t count) {
    return hn::ShiftLeft<KeyShift>(load_sort_keys<IsMax>(x + start, count));
  };
  const Integers indices = hn::Iota(i32, 0);
  if (length < lanes)
    return visit(hn::IfThenElse(hn::FirstN(i32, length), keys(0, length), hn::Set(i32, INT32_MIN)), indices);
  visit(keys(0, lanes), indices);
  for (int64_t i = lanes; i < length - lanes; i += lanes) visit(keys(i, lanes), indices + hn::Set(i32, i));
  visit(keys(length - lanes, lanes), indices + hn::Set(i32, length - lanes));
}

template <typename T, bool IsMax>
HWY_FLATTEN void find_argminmax_rows(const ReduceParams& arguments) {
  // An 8-bit key and its index are packed into one int32, so that a single maximum finds both.
  constexpr int index_bits = 23;
  constexpr int32_t index_mask = (1 << index_bits) - 1;
  const ReduceParams params = arguments;
  for (int64_t first = 0; first < params.count; first += lanes) {
    const int64_t count = min(params.count - first, lanes);
    Integers best[lanes];
    for (int64_t i = 0; i < count; ++i) {
      const T* x = reinterpret_cast<const T*>(params.x) + (first + i) * params.x_stride;
      ArgMaxState state;
      if constexpr (sizeof(T) == 1) {
        visit_keys<IsMax, index_bits>(x, params.length, [&](Integers keys, Integers indices) {
          state.key = hn::Max(state.key, keys | hn::AndNot(indices, hn::Set(i32, index_mask)));
        });
        best[i] = state.key;
      } else {
        visit_keys<IsMax, 0>(x, params.length, [&](Integers keys, Integers indices) { state.update(keys, indices); });
        best[i] = hn::IfThenElseZero(state.key == hn::MaxOfLanes(i32, state.key),
                                     hn::AndNot(state.index, hn::Set(i32, index_mask)));
      }
    }
    int32_t packed_indices[lanes];
    hn::StoreU(merge_lanes(best, count, [](Integers a, Integers b) { return hn::Max(a, b); }), i32, packed_indices);
    for (int64_t i = 0; i < count; ++i)
      reinterpret_cast<int64_t*>(params.y)[(first + i) * params.y_stride] = ~packed_indices[i] & index_mask;
  }
}

template <typename T, bool IsMax>
HWY_FLATTEN void find_argminmax_columns(const ReduceParams& arguments) {
  const ReduceParams params = arguments;
  for_each_column_vector<T, int64_t>(params, [&](const T* x, int64_t* y, int64_t count) {
    ArgMaxState state;
    for (int64_t i = 0; i < params.length; ++i) {
      state.update(load_sort_keys<IsMax>(x + i * params.x_stride, count), hn::Set(i32, i));
    }
    int32_t indices[lanes];
    hn::StoreU(state.index, i32, indices);
    for (int64_t i = 0; i < count; ++i) y[i] = indices[i];
  });
}

template <typename T>
constexpr ReduceFunctions argminmax_functions[] = {{find_argminmax_rows<T, false>, find_argminmax_columns<T, false>},
                                                   {find_argminmax_rows<T, true>, find_argminmax_columns<T, true>}};

}  // namespace

const ReduceFunctions* select_argminmax(DataType dtype, bool is_max) {
  switch (dtype) {
    case DataType::float32: return &argminmax_functions<float>[is_max];
    case DataType::int8: return &argminmax_functions<int8_t>[is_max];
    case DataType::uint8: return &argminmax_functions<uint8_t>[is_max];
    default: return nullptr;
  }
}

}  // namespace intarsia::kernels::INTARSIA_ISA::reductions
