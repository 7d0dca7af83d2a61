#include "kernels/fft/fft.h"

#include "kernels/simd/simd.h"

namespace intarsia::kernels::INTARSIA_ISA {
namespace {

struct ComplexVector {
  Floats real;
  Floats imaginary;

  HWY_INLINE static ComplexVector load_sample(const float* samples, int64_t index) {
    return {load(samples + 2 * index * lanes), load(samples + (2 * index + 1) * lanes)};
  }
  HWY_INLINE static ComplexVector load_twiddle(const float* twiddles, int64_t index) {
    return {splat(twiddles[2 * index]), splat(twiddles[2 * index + 1])};
  }
  HWY_INLINE void store_sample(float* samples, int64_t index) const {
    store(real, samples + 2 * index * lanes);
    store(imaginary, samples + (2 * index + 1) * lanes);
  }

  HWY_INLINE ComplexVector operator+(ComplexVector b) const { return {real + b.real, imaginary + b.imaginary}; }
  HWY_INLINE ComplexVector operator-(ComplexVector b) const { return {real - b.real, imaginary - b.imaginary}; }
  HWY_INLINE ComplexVector operator*(ComplexVector b) const {
    return {hn::NegMulAdd(imaginary, b.imaginary, real * b.real), hn::MulAdd(real, b.imaginary, imaginary * b.real)};
  }
};

/// DFT of `Radix` samples. `twiddles` are the roots of unity of that order.
template <int Radix>
HWY_INLINE void compute_butterfly(const ComplexVector (&x)[Radix], const ComplexVector (&twiddles)[Radix],
                                  ComplexVector (&y)[Radix]) {
  if constexpr (Radix == 2) {
    y[0] = x[0] + x[1];
    y[1] = x[0] - x[1];
  } else if constexpr (Radix == 4) {
    const ComplexVector odd = x[1] - x[3];
    const ComplexVector rotated = {hn::Neg(odd.imaginary) * twiddles[1].imaginary, odd.real * twiddles[1].imaginary};
    y[0] = (x[0] + x[2]) + (x[1] + x[3]);
    y[1] = (x[0] - x[2]) + rotated;
    y[2] = (x[0] + x[2]) - (x[1] + x[3]);
    y[3] = (x[0] - x[2]) - rotated;
  } else {
    INTARSIA_UNROLL
    for (int t = 0; t < Radix; ++t) {
      y[t] = x[0];
      INTARSIA_UNROLL
      for (int r = 1; r < Radix; ++r) y[t] = y[t] + (t == 0 ? x[r] : x[r] * twiddles[r * t % Radix]);
    }
  }
}

/// One pass of the Stockham autosort FFT: splits each of `transform_count` interleaved transforms into `Radix` shorter
/// ones. Returns the new transform count.
template <int Radix>
int64_t run_stockham_pass(const FftParams& params, int64_t transform_count, const float* src, float* dst) {
  const int64_t input_stride = params.length / Radix;
  ComplexVector twiddles[Radix];
  INTARSIA_UNROLL
  for (int r = 0; r < Radix; ++r) twiddles[r] = ComplexVector::load_twiddle(params.twiddles, r * input_stride);
  for (int64_t first = 0; first < input_stride; first += transform_count) {
    for (int64_t i = 0; i < transform_count; ++i) {
      ComplexVector x[Radix];
      ComplexVector y[Radix];
      INTARSIA_UNROLL
      for (int r = 0; r < Radix; ++r) x[r] = ComplexVector::load_sample(src, first + i + r * input_stride);
      compute_butterfly(x, twiddles, y);
      INTARSIA_UNROLL
      for (int t = 0; t < Radix; ++t) {
        (t == 0 ? y[t] : y[t] * ComplexVector::load_twiddle(params.twiddles, first * t))
            .store_sample(dst, first * Radix + i + t * transform_count);
      }
    }
  }
  return transform_count * Radix;
}

/// Separates the spectra of the even and odd real samples by their symmetry, and combines them.
void postprocess_real_fft(const FftParams& params, const float* src, float* dst) {
  for (int64_t k = 0; k <= params.length; ++k) {
    const ComplexVector a = ComplexVector::load_sample(src, k == params.length ? 0 : k);
    const ComplexVector b = ComplexVector::load_sample(src, k == 0 ? 0 : params.length - k);
    const ComplexVector even = {a.real + b.real, a.imaginary - b.imaginary};
    const ComplexVector odd = {a.imaginary + b.imaginary, b.real - a.real};
    const ComplexVector doubled =
        k == params.length ? even - odd : even + odd * ComplexVector::load_twiddle(params.real_twiddles, k);
    ComplexVector{doubled.real * splat(0.5F), doubled.imaginary * splat(0.5F)}.store_sample(dst, k);
  }
}

const float* compute_fft(const FftParams& arguments) {
  const FftParams params = arguments;
  float* src = params.data;
  float* dst = params.scratch;
  for (int64_t k = 1; params.is_hermitian && 2 * k < params.length; ++k) {
    const ComplexVector sample = ComplexVector::load_sample(src, k);
    ComplexVector{sample.real, hn::Neg(sample.imaginary)}.store_sample(src, params.length - k);
  }
  for (int64_t transform_count = 1; transform_count < params.length;) {
    const int64_t remaining = params.length / transform_count;
    // With an even radix last, the Nyquist bin uses only sums and differences, so it is exactly real for real input.
    const auto run_pass = remaining % 5 == 0   ? run_stockham_pass<5>
                          : remaining % 3 == 0 ? run_stockham_pass<3>
                          : remaining % 4 == 0 ? run_stockham_pass<4>
                                               : run_stockham_pass<2>;
    transform_count = run_pass(params, transform_count, src, dst);
    float* const previous = src;
    src = dst;
    dst = previous;
  }
  if (params.real_twiddles) {
    postprocess_real_fft(params, src, dst);
    return dst;
  }
  const Floats scale = splat(1 / static_cast<float>(params.length));
  for (int64_t i = 0; params.inverse && i < 2 * params.length * lanes; i += lanes)
    store(load(src + i) * scale, src + i);
  return src;
}

}  // namespace

extern constinit const FftKernels fft_kernels = {compute_fft};

}  // namespace intarsia::kernels::INTARSIA_ISA
