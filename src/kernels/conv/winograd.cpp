#include "kernels/conv/winograd.h"

#include "kernels/simd/intrinsics.h"

namespace intarsia::kernels::INTARSIA_ISA {
namespace {

/// The 1-D filter, input and output transforms. Each is applied along both axes of a tile.
template <int Size>
struct Winograd;

/// Interpolates at 0, 1, -1 and infinity.
template <>
struct Winograd<2> {
  HWY_INLINE static void filter_1d(const Floats (&g)[3], Floats (&u)[4]) {
    const Floats outer_sum = g[0] + g[2];
    u[0] = g[0];
    u[1] = (outer_sum + g[1]) * splat(0.5F);
    u[2] = (outer_sum - g[1]) * splat(0.5F);
    u[3] = g[2];
  }
  HWY_INLINE static void input_1d(const Floats (&d)[4], Floats (&v)[4]) {
    v[0] = d[0] - d[2];
    v[1] = d[1] + d[2];
    v[2] = d[2] - d[1];
    v[3] = d[3] - d[1];
  }
  HWY_INLINE static void output_1d(const Floats (&m)[4], Floats (&y)[2]) {
    y[0] = m[0] + m[1] + m[2];
    y[1] = m[1] - m[2] + m[3];
  }
};

/// Interpolates at 0, +-p, +-q and infinity. With p = 1/sqrt(2) and q = sqrt(2), all constants are near 1, and the
/// rounding error is several times smaller than with the usual p = 1 and q = 2.
template <>
struct Winograd<4> {
  static constexpr float p = 0.70710678118654752F;
  static constexpr float q = 2 * p;

  /// Factors that `evaluate_at_nodes` omits: the reciprocal of the product of each node's distances to the other nodes,
  /// and the correction for halving.
  static constexpr float scales[6] = {1, -2.0F / 3, -2.0F / 3, 1.0F / 3, 1.0F / 3, 1};
  static constexpr float nodes[5] = {0, p, -p, q, -q};

  /// Evaluates the polynomial `g` at each node. The values at +-q are halved, so that two constants suffice.
  HWY_INLINE static void evaluate_at_nodes(const Floats (&g)[3], Floats half, Floats sqrt_half, Floats (&u)[6]) {
    const Floats even_p = hn::MulAdd(g[2], half, g[0]);
    const Floats even_q = hn::MulAdd(g[0], half, g[2]);
    const Floats odd = g[1] * sqrt_half;
    u[0] = g[0];
    u[1] = even_p + odd;
    u[2] = even_p - odd;
    u[3] = even_q + odd;
    u[4] = even_q - odd;
    u[5] = g[2];
  }
  HWY_INLINE static void filter_1d(const Floats (&g)[3], Floats (&u)[6]) {
    evaluate_at_nodes(g, splat(0.5F), splat(p), u);
    INTARSIA_UNROLL
    for (int i = 1; i < 5; ++i) u[i] *= splat(scales[i]);
  }
  HWY_INLINE static void input_1d(const Floats (&d)[6], Floats (&v)[6]) {
    const Floats even_p = hn::NegMulAdd(d[2], splat(2), d[4]);
    const Floats odd_p = hn::NegMulAdd(d[1], splat(2), d[3]);
    const Floats even_q = hn::NegMulAdd(d[2], splat(0.5F), d[4]);
    const Floats odd_q = hn::NegMulAdd(d[1], splat(0.5F), d[3]);
    v[0] = hn::NegMulAdd(d[2], splat(2.5F), d[0] + d[4]);
    v[1] = hn::MulAdd(odd_p, splat(p), even_p);
    v[2] = hn::NegMulAdd(odd_p, splat(p), even_p);
    v[3] = hn::MulAdd(odd_q, splat(q), even_q);
    v[4] = hn::NegMulAdd(odd_q, splat(q), even_q);
    v[5] = hn::NegMulAdd(d[3], splat(2.5F), d[1] + d[5]);
  }
  HWY_INLINE static void output_1d(const Floats (&m)[6], Floats (&y)[4]) {
    const Floats even_p = m[1] + m[2];
    const Floats odd_p = m[1] - m[2];
    const Floats even_q = m[3] + m[4];
    const Floats odd_q = m[3] - m[4];
    y[0] = m[0] + even_p + even_q;
    y[1] = hn::MulAdd(odd_q, splat(2), odd_p) * splat(p);
    y[2] = hn::MulAdd(even_q, splat(2), even_p * splat(0.5F));
    y[3] = hn::MulAdd(odd_q, splat(2 * q), hn::MulAdd(odd_p, splat(p / 2), m[5]));
  }
};

/// Applies `Transform1d` along both axes of the tile that `read(row, column)` returns, and passes the result to
/// `write`.
template <int From, int To, void (&Transform1d)(const Floats (&)[From], Floats (&)[To]), typename Read, typename Write>
HWY_INLINE void transform_2d(const Read& read, const Write& write) {
  Floats partial[From][To];
  INTARSIA_UNROLL
  for (int row = 0; row < From; ++row) {
    Floats values[From];
    INTARSIA_UNROLL
    for (int column = 0; column < From; ++column) values[column] = read(row, column);
    Transform1d(values, partial[row]);
  }
  INTARSIA_UNROLL
  for (int column = 0; column < To; ++column) {
    Floats values[From];
    Floats result[To];
    INTARSIA_UNROLL
    for (int row = 0; row < From; ++row) values[row] = partial[row][column];
    Transform1d(values, result);
    INTARSIA_UNROLL
    for (int row = 0; row < To; ++row) write(row, column, result[row]);
  }
}

template <int Size>
HWY_FLATTEN void transform_filter(const float* taps, int64_t count, float* points) {
  constexpr int tile_side = Size + 2;
  for (int64_t i = 0; i < count; i += lanes) {
    transform_2d<3, tile_side, Winograd<Size>::filter_1d>(
        [&](int row, int column) { return load(taps + (row * 3 + column) * count + i); },
        [&](int row, int column, Floats value) { store(value, points + (column * tile_side + row) * count + i); });
  }
}

template <int Size>
HWY_FLATTEN void transform_input(const WinogradInputParams& arguments) {
  constexpr int tile_side = Size + 2;
  const WinogradInputParams input = arguments;
  bool are_rows_valid = true;
  for (int row = 0; row < tile_side; ++row) are_rows_valid &= input.rows[row] != nullptr;

  for (int64_t tile = 0; tile < input.tile_count; ++tile) {
    const int64_t first = tile * Size - input.pad;
    const bool is_interior = are_rows_valid && first >= 0 && first + tile_side <= input.width;
    for (int64_t c = 0; c < input.channels; c += lanes) {
      const LaneMask mask(min(input.channels - c, lanes));
      const int64_t tile_offset = first * input.pixel_stride + c;
      float* point = input.points + tile * input.strides.tile + c / lanes * input.strides.vector;
      const auto write = [&](int /*row*/, int /*column*/, Floats value) {
        store(value, point);
        point = hide_from_optimizer(point + input.strides.point);
      };
      if (is_interior && c + lanes <= input.channels) {
        transform_2d<tile_side, tile_side, Winograd<Size>::input_1d>(
            [&](int row, int column) { return load(input.rows[row] + tile_offset + column * input.pixel_stride); },
            write);
      } else {
        transform_2d<tile_side, tile_side, Winograd<Size>::input_1d>(
            [&](int row, int column) {
              const bool is_valid =
                  input.rows[row] && static_cast<uint64_t>(first + column) < static_cast<uint64_t>(input.width);
              return is_valid ? mask.load(input.rows[row] + (tile_offset + column * input.pixel_stride))
                              : hn::Zero(f32);
            },
            write);
      }
    }
  }
}

template <int Size>
HWY_FLATTEN void transform_output(const WinogradOutputParams& arguments) {
  constexpr int tile_side = Size + 2;
  const WinogradOutputParams output = arguments;
  const Floats low = splat(output.clamp.low);
  const Floats high = splat(output.clamp.high);
  for (int64_t x = 0; x < output.width; x += Size) {
    for (int64_t c = 0; c < output.channels; c += lanes) {
      const LaneMask mask(min(output.channels - c, lanes));
      const Floats bias = load(output.bias + c);
      const float* point = output.points + x / Size * output.strides.tile + c / lanes * output.strides.vector;
      // Points are stored in column-major order, so this transform operates on the transposed tile.
      transform_2d<tile_side, Size, Winograd<Size>::output_1d>(
          [&](int /*row*/, int /*column*/) {
            const Floats value = load(point);
            point = hide_from_optimizer(point + output.strides.point);
            return value;
          },
          [&](int column, int row, Floats value) {
            if (!output.rows[row] || x + column >= output.width) return;
            value += bias;
            if (output.residual_rows[row])
              value += mask.load(output.residual_rows[row] + (x + column) * output.residual_pixel_stride + c);
            mask.store(clamp(value, low, high), output.rows[row] + (x + column) * output.pixel_stride + c);
          });
    }
  }
}

// Four tiles times one column of six points is 24 accumulators.
constexpr int compact_tile_count = 4;
// Arm has 32 registers but would need 33, because its FMA cannot broadcast from memory.
constexpr bool has_compact_tile = HWY_ARCH_X86 && vector_registers >= 32;
constexpr int tile_floats = 36 * lanes;
// A filter block of 18 KiB, which stays in L1 across all columns and tiles.
constexpr int compact_kc = 32;

/// Accumulates channels [begin, end) into one column of points. An `IsInner` column combines the three taps of each
/// filter row; the first and last columns use one tap each.
template <int Tiles, bool IsInner>
HWY_NOINLINE void multiply_column(const CompactWinogradParams& params, int64_t tile, int column, int64_t begin,
                                  int64_t end, uintptr_t& prefetch_address, int64_t prefetch_step) {
  using F4x4 = Winograd<4>;
  const int64_t tile_offset = tile * tile_floats + column * 6 * lanes;
  float* products = params.products + tile_offset;
  Floats acc[Tiles][6];
  INTARSIA_UNROLL
  for (int i = 0; i < Tiles * 6; ++i)
    acc[i / 6][i % 6] = begin == 0 ? hn::Zero(f32) : load(products + i / 6 * tile_floats + i % 6 * lanes);

  const float* taps = params.filter + (begin * 9 + (column == 5 ? 2 : 0)) * lanes;
  const Floats half = pin_to_register(splat(0.5F));
  const Floats sqrt_half = pin_to_register(splat(F4x4::p));
  uintptr_t prefetch_cursor = prefetch_address;
  for (int64_t vector = begin; vector < end; vector += lanes) {
    const float* point = params.points + vector / lanes * params.vector_stride + tile_offset;
    for (const float* last = point + min(end - vector, lanes); point != last; ++point, taps += 9 * lanes) {
      Floats g[3];
      INTARSIA_UNROLL
      for (int row = 0; row < 3; ++row) {
        const float* tap = taps + row * 3 * lanes;
        g[row] = load(tap);
        if constexpr (IsInner) {
          const Floats node = splat(F4x4::nodes[column]);
          g[row] = hn::MulAdd(hn::MulAdd(load(tap + 2 * lanes), node, load(tap + lanes)), node, g[row]);
        }
      }
      Floats u[6];
      F4x4::evaluate_at_nodes(g, half, sqrt_half, u);
      prefetch_to_l2(prefetch_cursor += prefetch_step);
      prefetch_to_l2(prefetch_cursor += prefetch_step);
      INTARSIA_UNROLL
      for (int i = 0; i < Tiles * 6; ++i) {
        acc[i % Tiles][i / Tiles] = hn::MulAdd(splat(point[i % Tiles * tile_floats + i / Tiles * lanes]), u[i / Tiles],
                                               acc[i % Tiles][i / Tiles]);
      }
    }
  }
  prefetch_address = prefetch_cursor;

  // The filter was not halved at +-q along the column axis.
  const float scale = F4x4::scales[column] * (column == 3 || column == 4 ? 0.5F : 1);

  INTARSIA_UNROLL
  for (int i = 0; i < Tiles * 6; ++i) {
    if (end == params.channels) acc[i / 6][i % 6] *= splat(scale * F4x4::scales[i % 6]);
    store(acc[i / 6][i % 6], products + i / 6 * tile_floats + i % 6 * lanes);
  }
}

[[maybe_unused]] void multiply_compact(const CompactWinogradParams& params) {
  constexpr decltype(&multiply_column<1, false>) column_kernels[compact_tile_count][2] = {
      {multiply_column<1, false>, multiply_column<1, true>},
      {multiply_column<2, false>, multiply_column<2, true>},
      {multiply_column<3, false>, multiply_column<3, true>},
      {multiply_column<4, false>, multiply_column<4, true>}};
  // Spreads a channel's nine vectors over two prefetches in each of the six columns of each tile group.
  const int64_t step =
      9 * lanes * int64_t{sizeof(float)} / (12 * ((params.tile_count + compact_tile_count - 1) / compact_tile_count));
  for (int64_t begin = 0; begin < params.channels; begin += compact_kc) {
    const int64_t end = min(begin + compact_kc, params.channels);
    auto prefetch_address = reinterpret_cast<uintptr_t>(params.filter + end * 9 * lanes);
    for (int64_t tile = 0; tile < params.tile_count; tile += compact_tile_count) {
      for (int column = 0; column < 6; ++column) {
        column_kernels[min(params.tile_count - tile, compact_tile_count) - 1][column % 5 != 0](
            params, tile, column, begin, end, prefetch_address, step);
      }
    }
  }
}

void transform_rows(const RowTransformParams& arguments) {
  RowTransformParams params = arguments;
  if (params.input_stride == params.channels && params.output_stride == params.channels &&
      params.residual_stride == params.channels) {
    params.channels *= params.pixel_count;
    params.pixel_count = 1;
  }
  for (int64_t pixel = 0; pixel < params.pixel_count; ++pixel) {
    for (int64_t c = 0; c < params.channels; c += lanes) {
      const LaneMask mask(min(params.channels - c, lanes));
      Floats inputs[winograd_1d_points];
      INTARSIA_UNROLL
      for (int j = 0; j < winograd_1d_points; ++j)
        inputs[j] = mask.load(params.inputs[j] + pixel * params.input_stride + c);
      INTARSIA_UNROLL
      for (int i = 0; i < winograd_1d_points; ++i) {
        if (!params.outputs[i]) continue;
        Floats accumulator =
            params.residuals[i] ? mask.load(params.residuals[i] + pixel * params.residual_stride + c) : hn::Zero(f32);
        INTARSIA_UNROLL
        for (int j = 0; j < winograd_1d_points; ++j)
          accumulator = hn::MulAdd(inputs[j], splat(params.matrix[i * winograd_1d_points + j]), accumulator);
        mask.store(clamp(accumulator, splat(params.clamp.low), splat(params.clamp.high)),
                   params.outputs[i] + pixel * params.output_stride + c);
      }
    }
  }
}

template <int Size>
constexpr WinogradTransforms winograd_transforms = {Size, transform_filter<Size>, transform_input<Size>,
                                                    transform_output<Size>};

}  // namespace

extern constinit const WinogradKernels winograd_kernels = {
    transform_rows, has_compact_tile ? multiply_compact : nullptr, winograd_transforms<2>, winograd_transforms<4>};

}  // namespace intarsia::kernels::INTARSIA_ISA
