#include "kernels/conv/depthwise.h"

#include "kernels/simd/intrinsics.h"

namespace intarsia::kernels::INTARSIA_ISA {
namespace {

// Eight accumulators saturate both FMA pipes, and fit in 16 registers with up to seven taps and one input. With 32
// registers a tile has two rows, and loads their shared input rows once.
constexpr int depthwise_tile_width = 8;
constexpr int max_depthwise_rows = vector_registers / 16;

/// Adds the residual to the first `count` accumulators of one output row, clamps them, and stores them starting at
/// pixel `x` and channel `c`.
template <int Pixels>
HWY_INLINE void store_pixels(const DepthwiseParams& params, int row, Floats (&acc)[Pixels], int64_t count, int64_t x,
                             int64_t c, LaneMask mask) {
  if (params.residuals[row]) {
    const float* src = params.residuals[row] + x * params.residual_pixel_stride + c;
    INTARSIA_UNROLL
    for (int pixel = 0; pixel < Pixels; ++pixel, src = hide_from_optimizer(src + params.residual_pixel_stride)) {
      if (pixel < count) acc[pixel] += mask.load(src);
    }
  }
  const Floats low = splat(params.clamp.low);
  const Floats high = splat(params.clamp.high);
  const int64_t stride = params.shape.output_pixel_stride;
  float* dst = params.outputs[row] + x * stride + c;
  INTARSIA_UNROLL
  for (int pixel = 0; pixel < Pixels; ++pixel, dst = hide_from_optimizer(dst + stride)) {
    if (pixel < count) mask.store(clamp(acc[pixel], low, high), dst);
  }
}

/// A tile of `Rows` x `Pixels` outputs. Each input is loaded once and accumulated into every output whose window
/// contains it. An `IsEdge` tile bounds-checks its columns.
template <int Taps, int Stride, int Rows, int Pixels, bool IsEdge>
struct DepthwiseTile {
  static constexpr int column_count = (Pixels - 1) * Stride + Taps;

  /// Accumulates one input row into the output rows in [First, Last]. `weights` points to its taps for output row 0.
  template <int First, int Last>
  HWY_INLINE static void accumulate_row(const float* input, int64_t input_offset, int64_t stride, uint32_t valid_mask,
                                        LaneMask mask, const float* weights, Floats (&acc)[Rows][Pixels]) {
    if (!input) return;
    Floats taps[Rows][Taps];
    INTARSIA_UNROLL
    for (int i = First * Taps; i < (Last + 1) * Taps; ++i)
      taps[i / Taps][i % Taps] = pin_to_register(load(weights + (i % Taps - i / Taps * Taps) * lanes));
    INTARSIA_UNROLL
    for (int column = 0; column < column_count; ++column, input_offset = hide_from_optimizer(input_offset + stride)) {
      if (IsEdge && HWY_UNLIKELY(!(valid_mask >> column & 1))) continue;
      const Floats value = pin_to_register(mask.load(input + input_offset));
      INTARSIA_UNROLL
      for (int i = First * Taps; i < (Last + 1) * Taps; ++i) {
        const int offset = column - i % Taps;
        if (offset < 0 || offset % Stride != 0 || offset / Stride >= Pixels) continue;
        Floats& accumulator = acc[i / Taps][offset / Stride];
        accumulator = hn::MulAdd(value, taps[i / Taps][i % Taps], accumulator);
      }
    }
  }

  /// Computes channels [begin, end), a multiple of the vector length unless `IsEdge`.
  HWY_NOINLINE static void run(const DepthwiseParams& params, int64_t x, int64_t begin, int64_t end) {
    const DepthwiseShape& shape = params.shape;
    const int64_t stride = shape.input_pixel_stride;
    const int64_t first_column = x * Stride - shape.pad;
    const int64_t valid_end = max(min(shape.input_width - first_column, column_count), 0);
    const uint32_t valid_mask = ((1U << valid_end) - 1) & ~0U << min(max(-first_column, 0), column_count);
    const int64_t height = shape.kernel_height;

    const float* weights = params.weights + begin * height * Taps;
    for (int64_t c = begin; c < end; c += lanes) {
      const LaneMask mask(IsEdge ? min(end - c, lanes) : lanes);
      const int64_t input_offset = first_column * stride + c;
      Floats acc[Rows][Pixels];
      INTARSIA_UNROLL
      for (int i = 0; i < Rows * Pixels; ++i) acc[i / Pixels][i % Pixels] = load(params.bias + c);

      if constexpr (Rows == 2) {
        accumulate_row<0, 0>(params.inputs[0], input_offset, stride, valid_mask, mask, weights, acc);
        weights += Taps * lanes;
      }
      for (int64_t r = Rows - 1; r < height; ++r, weights += Taps * lanes) {
        accumulate_row<0, Rows - 1>(params.inputs[r], input_offset, stride, valid_mask, mask, weights, acc);
      }
      if constexpr (Rows == 2)
        accumulate_row<1, 1>(params.inputs[height], input_offset, stride, valid_mask, mask, weights, acc);

      INTARSIA_UNROLL
      for (int row = 0; row < Rows; ++row)
        store_pixels(params, row, acc[row], IsEdge ? shape.output_width - x : Pixels, x, c, mask);
    }
  }
};

template <int Taps, int Stride, int Rows = 1>
void convolve_depthwise_rows(const DepthwiseParams& params) {
  if constexpr (Stride == 1 && Rows < max_depthwise_rows) {
    if (params.outputs[Rows]) return convolve_depthwise_rows<Taps, Stride, Rows + 1>(params);
  }
  const DepthwiseShape& shape = params.shape;
  const int64_t vector_channels = shape.channels / lanes * lanes;
  for (int64_t x = 0; x < shape.output_width; x += depthwise_tile_width) {
    const int64_t remaining = shape.output_width - x;
    const int64_t first_column = x * Stride - shape.pad;
    const bool is_interior = remaining >= depthwise_tile_width && first_column >= 0 &&
                             first_column + (depthwise_tile_width - 1) * Stride + Taps <= shape.input_width;
    const int64_t interior_channels = is_interior ? vector_channels : 0;
    if (interior_channels > 0)
      DepthwiseTile<Taps, Stride, Rows, depthwise_tile_width, false>::run(params, x, 0, interior_channels);
    if (interior_channels == shape.channels) continue;
    if (remaining > depthwise_tile_width / 2) {
      DepthwiseTile<Taps, Stride, Rows, depthwise_tile_width, true>::run(params, x, interior_channels, shape.channels);
    } else {
      DepthwiseTile<Taps, Stride, Rows, depthwise_tile_width / 2, true>::run(params, x, interior_channels,
                                                                             shape.channels);
    }
  }
}

/// Fallback for any kernel width, stride and dilation, with one load per multiply-add.
void convolve_depthwise_generic(const DepthwiseParams& params) {
  const DepthwiseShape shape = params.shape;
  for (int64_t x = 0; x < shape.output_width; x += depthwise_tile_width) {
    const float* weights = params.weights;
    for (int64_t c = 0; c < shape.channels; c += lanes) {
      const LaneMask mask(min(shape.channels - c, lanes));
      Floats acc[depthwise_tile_width];
      INTARSIA_UNROLL
      for (Floats& accumulator : acc) accumulator = load(params.bias + c);
      for (int64_t r = 0; r < shape.kernel_height; ++r, weights += shape.kernel_width * lanes) {
        const float* input = params.inputs[r];
        for (int64_t t = 0; input && t < shape.kernel_width; ++t) {
          const Floats tap = load(weights + t * lanes);
          int64_t column = x * shape.stride + t * shape.dilation - shape.pad;
          INTARSIA_UNROLL
          for (int pixel = 0; pixel < depthwise_tile_width; ++pixel, column += shape.stride) {
            if (static_cast<uint64_t>(column) >= static_cast<uint64_t>(shape.input_width)) continue;
            acc[pixel] = hn::MulAdd(mask.load(input + column * shape.input_pixel_stride + c), tap, acc[pixel]);
          }
        }
      }
      store_pixels(params, 0, acc, shape.output_width - x, x, c, mask);
    }
  }
}

DepthwiseKernel select_depthwise(const DepthwiseShape& shape) {
  if (shape.dilation == 1 && shape.stride == 1) {
    if (shape.kernel_width == 3) return {convolve_depthwise_rows<3, 1>, max_depthwise_rows};
    if (shape.kernel_width == 5) return {convolve_depthwise_rows<5, 1>, max_depthwise_rows};
    if (shape.kernel_width == 7) return {convolve_depthwise_rows<7, 1>, max_depthwise_rows};
  }
  if (shape.dilation == 1 && shape.stride == 2) {
    if (shape.kernel_width == 3) return {convolve_depthwise_rows<3, 2>, 1};
    if (shape.kernel_width == 5) return {convolve_depthwise_rows<5, 2>, 1};
  }
  return {convolve_depthwise_generic, 1};
}

}  // namespace

extern constinit const DepthwiseKernels depthwise_kernels = {select_depthwise};

}  // namespace intarsia::kernels::INTARSIA_ISA
