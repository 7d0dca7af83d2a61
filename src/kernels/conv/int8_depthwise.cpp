#include "kernels/simd/int8_interleave.h"

namespace intarsia::kernels::INTARSIA_ISA {
namespace {

/// The range of input channels and pixels to interleave into a plane.
struct InputBlock {
  int64_t first_channel;
  int64_t channels;
  int64_t first_pixel;
  int64_t pixel_count;
};

/// Cursors into a plane's input rows. A padding row is a single pixel with stride 0.
template <int Count>
struct PlaneRows {
  const std::byte* pointers[Count];
  int64_t strides[Count];

  HWY_INLINE PlaneRows(const Int8DepthwiseParams& params, int64_t plane, const InputBlock& block, const void* padding) {
    const int64_t offset =
        block.first_pixel * params.input_pixel_bytes + block.first_channel * params.conversion.source_size;
    INTARSIA_UNROLL
    for (int i = 0; i < Count; ++i) {
      const std::byte* row = params.inputs[plane * Count + i];
      pointers[i] = row ? row + offset : static_cast<const std::byte*>(padding);
      strides[i] = row ? params.input_pixel_bytes : 0;
    }
  }

  HWY_INLINE void advance_pixel() {
    INTARSIA_UNROLL
    for (int i = 0; i < Count; ++i) pointers[i] += strides[i];
  }
};

template <int Vectors>
HWY_INLINE void interleave_int8(const Int8DepthwiseParams& params, int64_t plane, const InputBlock& block,
                                int32_t* dst) {
  HWY_ALIGN uint8_t padding[block_channels];
  hn::Store(hn::Set(u8_tag, params.padding), u8_tag, padding);
  PlaneRows<4> rows(params, plane, block, padding);
  const ByteMask<hn::CappedTag<uint8_t, Vectors * lanes>> mask(block.channels);
  const Int32s sign_xor = hn::BitCast(i32_tag, hn::Set(u8_tag, params.conversion.sign_xor));
  for (int64_t remaining = block.pixel_count; remaining > 0; --remaining, rows.advance_pixel(), dst += block_channels) {
    Int32s quads[Vectors];
    interleave_quads<4>([&](int i) { return mask.load(reinterpret_cast<const uint8_t*>(rows.pointers[i])); }, sign_xor,
                        quads);
    INTARSIA_UNROLL
    for (int v = 0; v < Vectors; ++v) hn::Store(quads[v], i32_tag, dst + v * lanes);
  }
}

template <typename Bits>
HWY_NOINLINE void interleave_int16(const Int8DepthwiseParams& params, int64_t plane, const InputBlock& block,
                                   int32_t* dst) {
  const hn::Rebind<Bits, decltype(i32_tag)> quantized;
  HWY_ALIGN Bits padding[block_channels];
  for (int v = 0; v < 4; ++v) hn::StoreU(hn::Set(quantized, params.padding), quantized, padding + v * lanes);
  const Int16s sign_xor = hn::Set(i16_tag, params.conversion.sign_xor);
  const Int16s offset = hn::Set(i16_tag, params.conversion.offset);
  const int64_t channels = block.channels;
  PlaneRows<2> rows(params, plane, block, padding);
  for (int64_t remaining = block.pixel_count; remaining > 0; --remaining, rows.advance_pixel(), dst += block_channels) {
    INTARSIA_UNROLL
    for (int64_t c = 0; c < block_channels; c += lanes) {
      if (c >= channels) break;
      const auto load_row = [&](int i) {
        const Bits* src = reinterpret_cast<const Bits*>(rows.pointers[i]) + c;
        return hn::PromoteTo(i32_tag, HWY_LIKELY(c + lanes <= channels) ? hn::LoadU(quantized, src)
                                                                        : load_first(quantized, src, channels - c));
      };
      const Int16s pairs = hn::BitCast(i16_tag, load_row(0) | hn::ShiftLeft<16>(load_row(1)));
      hn::Store(hn::BitCast(i32_tag, (pairs ^ sign_xor) - offset), i32_tag, dst + c);
    }
  }
}

/// Fills the scratch buffer with `column_count` pixels starting at `first`. The range may extend into the padding.
template <int ElementSize, int Vectors>
HWY_NOINLINE void fill_planes(const Int8DepthwiseParams& params, int64_t channel, int64_t channels, int64_t first,
                              int64_t column_count) {
  const int64_t begin = min(max(-first, 0), column_count);
  const int64_t end = max(min(params.input_width - first, column_count), begin);
  const InputBlock block{channel, channels, first + begin, end - begin};
  const int32_t converted_padding =
      ((params.padding & (params.conversion.source_size == 1 ? 0xff : 0xffff)) ^ params.conversion.sign_xor) -
      params.conversion.offset;
  const Int32s padding = ElementSize == 1 ? hn::BitCast(i32_tag, hn::Set(u8_tag, converted_padding))
                                          : hn::BitCast(i32_tag, hn::Set(i16_tag, converted_padding));
  const int64_t plane_lanes = ((params.chunk_pixels - 1) * params.stride + params.span) * block_channels;
  for (int64_t plane = 0; plane < params.planes; ++plane) {
    int32_t* dst = params.scratch + plane * plane_lanes;
    for (int64_t x = begin > 0 ? 0 : end; x < column_count; x = x + 1 == begin ? end : x + 1) {
      INTARSIA_UNROLL
      for (int v = 0; v < Vectors; ++v) hn::Store(padding, i32_tag, dst + x * block_channels + v * lanes);
    }
    dst += begin * block_channels;
    if constexpr (ElementSize == 1) {
      interleave_int8<Vectors>(params, plane, block, dst);
    } else {
      (params.conversion.source_size == 1 ? interleave_int16<uint8_t> : interleave_int16<uint16_t>)(params, plane,
                                                                                                    block, dst);
    }
  }
}

/// Computes `pixel_count` outputs of one row from the planes. A partial last tile reads stale scratch data, and
/// discards those accumulators.
template <int ElementSize, int Vectors>
HWY_NOINLINE void multiply_planes(const Int8DepthwiseParams& params, int64_t channel, int64_t channels,
                                  int64_t pixel_count, const int32_t* row_weights, std::byte* output) {
  // Half of the registers are accumulators.
  constexpr int tile = min(vector_registers / 2 / Vectors, depthwise_tile_pixels);
  const int64_t pixel_lanes = params.stride * block_channels;
  for (const int32_t* first = params.scratch; pixel_count > 0; pixel_count -= tile, first += tile * pixel_lanes) {
    Int32s acc[tile][Vectors];
    INTARSIA_UNROLL
    for (int v = 0; v < Vectors; ++v) {
      const Int32s bias = hn::LoadU(i32_tag, params.bias + channel + v * lanes);
      INTARSIA_UNROLL
      for (int p = 0; p < tile; ++p) acc[p][v] = bias;
    }
    const int32_t* weights = row_weights;
    const int64_t* tap = params.taps;
    do {
      const int32_t* input = first + *tap * block_channels;
      Int32s tap_weights[Vectors];
      INTARSIA_UNROLL
      for (int v = 0; v < Vectors; ++v) tap_weights[v] = hn::LoadU(i32_tag, weights + v * lanes);
      INTARSIA_UNROLL
      for (int p = 0; p < tile; ++p, input = hide_from_optimizer(input + pixel_lanes)) {
        INTARSIA_UNROLL
        for (int v = 0; v < Vectors; ++v) {
          acc[p][v] =
              accumulate_dot_product<ElementSize>(hn::Load(i32_tag, input + v * lanes), tap_weights[v], acc[p][v]);
        }
      }
      weights += block_channels;
    } while (++tap != params.taps + params.tap_count);
    // Reloaded for each tile; values hoisted out of the loop would spill the accumulators.
    const Requantizer& requantizer = *hide_from_optimizer(&params.requantizer);
    if (requantizer.output == DataType::int32) {
      store_accumulators(acc, pixel_count, hide_from_optimizer(channels), output,
                         hide_from_optimizer(params.output_pixel_bytes));
    } else {
      RequantizingWriter<Vectors>(requantizer, channel, channels)
          .write(acc, pixel_count, output, params.output_pixel_bytes);
    }
    output += tile * params.output_pixel_bytes;
  }
}

/// Computes one chunk of outputs starting at pixel `x`, for one channel block.
template <int ElementSize, int Vectors>
void convolve_block(const Int8DepthwiseParams& params, int64_t channel, int64_t channels, int64_t x) {
  const int64_t pixel_count = min(params.output_width - x, params.chunk_pixels);
  fill_planes<ElementSize, Vectors>(params, channel, channels, x * params.stride - params.pad,
                                    (pixel_count - 1) * params.stride + params.span);
  const int64_t offset =
      x * params.output_pixel_bytes + channel * (params.requantizer.output == DataType::int32 ? lane_bytes : 1);
  for (int64_t row = 0; row < params.output_rows; ++row) {
    multiply_planes<ElementSize, Vectors>(
        params, channel, channels, pixel_count,
        params.weights + channel / block_channels * params.weights_stride + row * params.tap_count * block_channels,
        params.outputs[row] + offset);
  }
}

}  // namespace

template <int ElementSize>
void convolve_int8_depthwise(const Int8DepthwiseParams& rows) {
  if constexpr (ElementSize == 2 || has_int8_dot_product) {
    for (int64_t x = 0; x < rows.output_width; x += rows.chunk_pixels) {
      for (int64_t channel = 0; channel < rows.channels; channel += block_channels) {
        const int64_t channels = min(rows.channels - channel, block_channels);
        const auto convolve = channels > 2 * lanes ? convolve_block<ElementSize, 4>
                              : channels > lanes   ? convolve_block<ElementSize, 2>
                                                   : convolve_block<ElementSize, 1>;
        convolve(rows, channel, channels, x);
      }
    }
  }
}

template void convolve_int8_depthwise<1>(const Int8DepthwiseParams& rows);
template void convolve_int8_depthwise<2>(const Int8DepthwiseParams& rows);

}  // namespace intarsia::kernels::INTARSIA_ISA
