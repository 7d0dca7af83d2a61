#include "kernels/simd/int8_interleave.h"

// 3x3 depthwise convolution on the int8 dot-product path. Each input column is interleaved once, in registers, and
// accumulated into the two or three outputs whose windows contain it.
namespace intarsia::kernels::INTARSIA_ISA {
#if INTARSIA_HAS_INT8_DOT_PRODUCT
namespace {

/// Reads three input rows of one channel block, one interleaved column at a time.
template <int Vectors>
class ColumnReader {
 public:
  HWY_INLINE ColumnReader(const Int8DepthwiseParams& params, int64_t channel, int64_t channels, int64_t column,
                          int64_t step)
      : offset_(column * params.input_pixel_bytes),
        step_(step * params.input_pixel_bytes),
        end_(params.input_width * params.input_pixel_bytes),
        padding_(((params.padding & 0xff) ^ params.conversion.sign_xor) * 0x01010101U) {
    // A padding row loads as zeros, which the XOR converts to the padding value.
    uint32_t sign_xor = 0;
    INTARSIA_UNROLL
    for (int i = 0; i < 3; ++i) {
      const std::byte* row = params.inputs[i];
      rows_[i] = reinterpret_cast<const uint8_t*>(row ? row + channel : params.outputs[0]);
      masks_[i] = ByteMask<LoadTag>(row ? channels : 0);
      sign_xor |= (row ? params.conversion.sign_xor : padding_ & 0xff) << 8 * i;
    }
    sign_xor_ = hn::Set(i32_tag, sign_xor);
  }

  HWY_INLINE void load_next(Int32s (&quads)[Vectors]) {
    if (HWY_LIKELY(offset_ < end_)) {
      interleave_quads<3>([&](int i) { return masks_[i].load(rows_[i] + offset_); }, sign_xor_, quads);
    } else {
      INTARSIA_UNROLL
      for (Int32s& quad : quads) quad = hn::Set(i32_tag, padding_);
    }
    offset_ += step_;
  }

 private:
  // A narrower load is less likely to cross a cache line.
  using LoadTag = hn::CappedTag<uint8_t, Vectors * lanes>;

  const uint8_t* rows_[3];
  ByteMask<LoadTag> masks_[3];
  uint64_t offset_;  // Wraps around in the left padding.
  uint64_t step_;
  uint64_t end_;
  uint32_t padding_;
  Int32s sign_xor_;
};

/// Computes outputs `first`, `first + step`, ... of one row, for one channel block.
template <int Vectors, int Parts, int Stride>
HWY_NOINLINE void convolve_3x3_block(const Int8DepthwiseParams& params, int64_t channel, int64_t channels,
                                     int64_t first, int64_t step) {
  ColumnReader<Vectors> reader(params, channel, channels, first * Stride - params.pad, step);
  const int32_t* bias = params.bias + channel;
  const int32_t* weights = params.weights + channel / block_channels * params.weights_stride;
  // Two taps stay in registers. The others are reloaded: load ports are available, but registers are not.
  Int32s resident_weights[2][Vectors];
  INTARSIA_UNROLL
  for (int i = 0; i < 2 * Vectors; ++i)
    resident_weights[i / Vectors][i % Vectors] =
        hn::Load(i32_tag, weights + i / Vectors * block_channels + i % Vectors * lanes);
  Int32s quads[Vectors];
  const auto accumulate_tap = [&](int tap, const Int32s(&acc_in)[Vectors],
                                  Int32s(&acc_out)[Vectors]) __attribute__((always_inline)) {
    INTARSIA_UNROLL
    for (int v = 0; v < Vectors; ++v) {
      acc_out[v] = tap == 0 ? hn::Load(i32_tag, bias + v * lanes) : acc_in[v];
      INTARSIA_UNROLL
      for (int i = tap * Parts; i < (tap + 1) * Parts; ++i) {
        acc_out[v] = accumulate_dot_product<1>(
            quads[v], i < 2 ? resident_weights[i][v] : hn::Load(i32_tag, weights + i * block_channels + v * lanes),
            acc_out[v]);
      }
    }
  };

  Int32s acc_after_tap0[Vectors];
  Int32s acc_after_tap1[Vectors];
  Int32s acc[1][Vectors];
  const auto complete_output = [&]() __attribute__((always_inline)) {
    if constexpr (Stride == 2) {
      accumulate_tap(1, acc_after_tap0, acc_after_tap1);
      reader.load_next(quads);
    }
    accumulate_tap(2, acc_after_tap1, acc[0]);
    if constexpr (Stride == 1) accumulate_tap(1, acc_after_tap0, acc_after_tap1);
    accumulate_tap(0, acc_after_tap0, acc_after_tap0);
  };
  reader.load_next(quads);
  accumulate_tap(0, acc_after_tap0, acc_after_tap0);
  reader.load_next(quads);
  if constexpr (Stride == 1) {
    accumulate_tap(1, acc_after_tap0, acc_after_tap1);
    accumulate_tap(0, acc_after_tap0, acc_after_tap0);
    reader.load_next(quads);
  }
  complete_output();

  const RequantizingWriter<Vectors> writer(params.requantizer, channel, channels);
  const int64_t output_step = step * params.output_pixel_bytes;
  std::byte* output = params.outputs[0] + first * params.output_pixel_bytes + channel;
  // Software pipelining: each output is stored while the next column loads. The sequential dependency chain is too long
  // for the out-of-order scheduler to overlap.
  for (int64_t remaining = params.output_width - first - step; remaining > 0;
       remaining -= step, output += output_step) {
    reader.load_next(quads);
    writer.write(acc, 1, output, 0);
    weights = hide_from_optimizer(weights);
    bias = hide_from_optimizer(bias);
    complete_output();
  }
  writer.write(acc, 1, output, 0);
}

template <int Parts, int Stride>
void convolve_3x3_row(const Int8DepthwiseParams& params) {
  const int64_t dilation = params.span / 2;
  for (int64_t channel = 0; channel < params.channels; channel += block_channels) {
    const int64_t channels = min(params.channels - channel, block_channels);
    const auto convolve = channels > 2 * lanes ? convolve_3x3_block<4, Parts, Stride>
                          : channels > lanes   ? convolve_3x3_block<2, Parts, Stride>
                                               : convolve_3x3_block<1, Parts, Stride>;
    for (int64_t first = 0; first < min(dilation, params.output_width); ++first)
      convolve(params, channel, channels, first, dilation);
  }
}

}  // namespace

void convolve_int8_depthwise_3x3(const Int8DepthwiseParams& params) {
  if (params.tap_count == 3)
    return params.stride == 1 ? convolve_3x3_row<1, 1>(params) : convolve_3x3_row<1, 2>(params);
  params.stride == 1 ? convolve_3x3_row<2, 1>(params) : convolve_3x3_row<2, 2>(params);
}
#endif

}  // namespace intarsia::kernels::INTARSIA_ISA
