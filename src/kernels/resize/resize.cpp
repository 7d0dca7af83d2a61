#include "kernels/resize/resize.h"

#include "kernels/simd/masked_load_store.h"

namespace intarsia::kernels::INTARSIA_ISA {
namespace {

// Vectors per tile: enough to amortize the loops over the taps.
constexpr int pool_tile = 4;

template <bool IsAverage, typename Vector>
HWY_INLINE Vector accumulate_pool(Vector accumulator, Vector value) {
  return IsAverage ? accumulator + value : hn::Max(value, accumulator);
}

template <bool IsAverage, typename Tag>
HWY_INLINE hn::Vec<Tag> get_pool_identity(Tag tag) {
  if constexpr (std::is_same_v<hn::TFromD<Tag>, float>) {
    return hn::Set(tag, IsAverage ? 0 : -__builtin_inff());
  } else {
    return hn::Set(tag, hwy::LowestValue<hn::TFromD<Tag>>());
  }
}

/// Pools `pool_tile` vectors of `count` elements, `input_step` and `output_step` apart. Vectors beyond `vector_count`
/// repeat the last one and are not stored.
template <bool IsAverage, bool IsFullVector, typename Tag>
HWY_INLINE void pool_vectors(Tag tag, const PoolParams& params, int64_t input, int64_t input_step, int64_t output,
                             int64_t output_step, int64_t vector_count, int64_t count) {
  using T = hn::TFromD<Tag>;
  hn::Vec<Tag> accumulators[pool_tile];
  int64_t offsets[pool_tile];
  INTARSIA_UNROLL
  for (int i = 0; i < pool_tile; ++i) {
    accumulators[i] = get_pool_identity<IsAverage>(tag);
    offsets[i] = min(i, vector_count - 1) * input_step;
  }
  for (int64_t row = 0; row < params.row_count; ++row) {
    const T* tap = reinterpret_cast<const T*>(params.rows[row]) + params.first_tap_offset + input;
    for (int64_t remaining = params.taps; remaining > 0; --remaining, tap += params.tap_stride) {
      INTARSIA_UNROLL
      for (int i = 0; i < pool_tile; ++i) {
        const auto value = IsFullVector ? hn::LoadU(tag, tap + offsets[i]) : load_first(tag, tap + offsets[i], count);
        accumulators[i] = accumulate_pool<IsAverage>(accumulators[i], value);
      }
    }
  }
  INTARSIA_UNROLL
  for (int i = 0; i < pool_tile; ++i) {
    if (i >= vector_count) continue;
    if constexpr (IsAverage) accumulators[i] *= hn::Set(tag, params.scale);
    T* destination = reinterpret_cast<T*>(params.output) + output + i * output_step;
    IsFullVector ? hn::StoreU(accumulators[i], tag, destination)
                 : store_first(accumulators[i], tag, destination, count);
  }
}

/// Unrolled fast path for small, fully in-bounds square windows. Requires at least one full vector of channels.
template <bool IsAverage, int Side, typename Tag>
HWY_INLINE void pool_square_windows(Tag tag, const PoolParams& params) {
  using T = hn::TFromD<Tag>;
  constexpr int64_t width = hn::MaxLanes(Tag());
  const T* rows[Side];
  INTARSIA_UNROLL
  for (int row = 0; row < Side; ++row)
    rows[row] = reinterpret_cast<const T*>(params.rows[row]) + params.first_tap_offset;
  for (int64_t pixel = 0; pixel < params.pixels; ++pixel) {
    T* output = reinterpret_cast<T*>(params.output) + pixel * params.output_stride;
    for (int64_t next = 0; next < params.channels; next += width) {
      const int64_t c = min(next, params.channels - width);
      auto accumulator = get_pool_identity<IsAverage>(tag);
      INTARSIA_UNROLL
      for (int tap = 0; tap < Side; ++tap) {
        const int64_t offset = hide_from_optimizer(pixel * params.input_stride + c + tap * params.tap_stride);
        INTARSIA_UNROLL
        for (const T* row : rows) accumulator = accumulate_pool<IsAverage>(accumulator, hn::LoadU(tag, row + offset));
      }
      if constexpr (IsAverage) accumulator *= hn::Set(tag, params.scale);
      hn::StoreU(accumulator, tag, output + c);
    }
  }
}

/// Uses the widest vector that the channels fill, so that the last vector can overlap its predecessor.
template <typename T, bool IsAverage, int Bytes = lanes * sizeof(float)>
HWY_FLATTEN void pool_pixels(const PoolParams& arguments) {
  constexpr int64_t width = Bytes / sizeof(T);
  if constexpr (Bytes > 16) {
    if (arguments.channels < width) return pool_pixels<T, IsAverage, Bytes / 2>(arguments);
  }
  const PoolParams params = arguments;
  const hn::CappedTag<T, width> tag;
  if (params.channels >= width && params.row_count == params.taps) {
    if (params.taps == 2) return pool_square_windows<IsAverage, 2>(tag, params);
    if (params.taps == 3) return pool_square_windows<IsAverage, 3>(tag, params);
  }
  const int64_t tiled_channels = params.channels / (pool_tile * width) * (pool_tile * width);
  for (int64_t first = 0; first < params.pixels; first += pool_tile) {
    const int64_t pixels = min(params.pixels - first, pool_tile);
    const int64_t input = first * params.input_stride;
    const int64_t output = first * params.output_stride;
    for (int64_t pixel = 0; pixel < pixels && tiled_channels > 0; ++pixel) {
      for (int64_t c = 0; c < tiled_channels; c += pool_tile * width) {
        pool_vectors<IsAverage, true>(tag, params, input + pixel * params.input_stride + c, width,
                                      output + pixel * params.output_stride + c, width, pool_tile, width);
      }
    }
    if (Bytes == 16 && params.channels < width) {
      pool_vectors<IsAverage, false>(tag, params, input, params.input_stride, output, params.output_stride, pixels,
                                     params.channels);
      continue;
    }
    for (int64_t next = tiled_channels; next < params.channels; next += width) {
      const int64_t c = min(next, params.channels - width);
      pool_vectors<IsAverage, true>(tag, params, input + c, params.input_stride, output + c, params.output_stride,
                                    pixels, width);
    }
  }
}

PoolFunction select_max_pool(DataType dtype) {
  switch (dtype) {
    case DataType::float32: return pool_pixels<float, false>;
    case DataType::int8: return pool_pixels<int8_t, false>;
    case DataType::uint8: return pool_pixels<uint8_t, false>;
    case DataType::int16: return pool_pixels<int16_t, false>;
    default: return nullptr;
  }
}

/// `Taps` = 0 accepts any tap count. FMA is not used, so that a quantized model that resizes in float is bit-exact
/// across instruction sets.
template <int Taps, int Width>
HWY_NOINLINE void interpolate_with_taps(const InterpolateParams& arguments) {
  if constexpr (Width > 1) {
    if (arguments.channels < Width) return interpolate_with_taps<Taps, Width / 2>(arguments);
  }
  const InterpolateParams params = arguments;
  const hn::CappedTag<float, Width> tag;
  const int64_t taps = Taps > 0 ? Taps : params.taps;
  const auto* input = reinterpret_cast<const std::byte*>(params.input);
  for (int64_t pixel = 0; pixel < params.pixels; ++pixel) {
    const int64_t* offsets = params.offsets_bytes + pixel * taps;
    const float* weights = params.weights + pixel * taps;
    const auto source = [&](int64_t tap) { return reinterpret_cast<const float*>(input + offsets[tap]); };
    // The first and last taps stay in registers, which covers the two-tap case entirely.
    const float* first = source(0);
    const float* last = source(taps - 1);
    const auto first_weight = hn::Set(tag, weights[0]);
    const auto last_weight = hn::Set(tag, weights[taps - 1]);
    float* output = params.output + pixel * params.output_stride;
    const auto interpolate_vector = [&](int64_t c) __attribute__((always_inline)) {
      auto sum = hn::LoadU(tag, first + c) * first_weight;
      for (int64_t tap = 1; tap < taps - 1; ++tap) {
        sum += hn::LoadU(tag, source(tap) + c) * hn::Set(tag, weights[tap]);
      }
      if (taps > 1) sum += hn::LoadU(tag, last + c) * last_weight;
      hn::StoreU(sum, tag, output + c);
    };
    for (int64_t c = 0; Width > 1 && c < params.channels - Width; c += Width) interpolate_vector(c);
    interpolate_vector(params.channels - Width);
  }
}

void interpolate_pixels(const InterpolateParams& params) {
  params.taps == 2 ? interpolate_with_taps<2, lanes>(params) : interpolate_with_taps<0, lanes>(params);
}

void interpolate_shuffled(const ShuffleInterpolateParams& arguments) {
  const ShuffleInterpolateParams params = arguments;
  const LaneMask window_mask(params.window);
  for (int64_t first = 0, entry = 0; first < params.count; first += lanes) {
    const auto load_next_tap = [&] {
      const Floats values = hn::TableLookupLanes(window_mask.load(params.input + params.starts[entry]),
                                                 hn::SetTableIndices(f32, params.lane_indices + entry * lanes));
      const int64_t offset = entry++ * lanes;
      return params.weights ? values * load(params.weights + offset) : values;
    };
    Floats sum = load_next_tap();
    for (int64_t tap = 1; tap < params.taps; ++tap) sum += load_next_tap();
    first + lanes <= params.count ? store(sum, params.output + first)
                                  : LaneMask(params.count - first).store(sum, params.output + first);
  }
}

}  // namespace

extern constinit const ResizeKernels resize_kernels = {select_max_pool, pool_pixels<float, true>, interpolate_pixels,
                                                       interpolate_shuffled};

}  // namespace intarsia::kernels::INTARSIA_ISA
