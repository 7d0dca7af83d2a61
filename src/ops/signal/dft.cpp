#include "ops/signal/dft.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>

#include "base/error.h"
#include "ir/shapes.h"
#include "ops/support/double_tensor.h"
#include "ops/support/operand_checks.h"

namespace intarsia::ops {
namespace {

/// Replaces std::complex, whose operator* calls a library function to handle infinities and is several times slower.
struct Complex {
  double real = 0;
  double imaginary = 0;

  static Complex from_half_turns(double half_turns) {
    return {std::cos(std::numbers::pi * half_turns), std::sin(std::numbers::pi * half_turns)};
  }
  Complex conjugate() const { return {real, -imaginary}; }
  Complex operator+(Complex b) const { return {real + b.real, imaginary + b.imaginary}; }
  Complex operator-(Complex b) const { return {real - b.real, imaginary - b.imaginary}; }
  Complex operator*(Complex b) const {
    return {real * b.real - imaginary * b.imaginary, real * b.imaginary + imaginary * b.real};
  }
};

/// An O(n log n) forward FFT of a fixed length: radix-2, or Bluestein's algorithm for a non-power-of-two length.
class FftPlan {
 public:
  explicit FftPlan(size_t length) : size_(std::has_single_bit(length) ? length : std::bit_ceil(2 * length - 1)) {
    for (size_t k = 0; k < size_ / 2; ++k) twiddles_.push_back(Complex::from_half_turns(-2.0 * k / size_));
    if (size_ == length) return;
    filter_.resize(size_);
    for (size_t k = 0; k < length; ++k) {
      chirp_.push_back(Complex::from_half_turns(-static_cast<double>(k * k % (2 * length)) / length));
      filter_[k] = filter_[(size_ - k) % size_] = chirp_[k].conjugate() * Complex{1.0 / size_};
    }
    run_radix2_fft(filter_);
  }

  void transform(std::vector<Complex>& values) const {
    if (chirp_.empty()) return run_radix2_fft(values);
    for (size_t k = 0; k < chirp_.size(); ++k) values[k] = values[k] * chirp_[k];
    values.resize(size_);
    run_radix2_fft(values);
    for (size_t k = 0; k < size_; ++k) values[k] = (values[k] * filter_[k]).conjugate();
    run_radix2_fft(values);
    values.resize(chirp_.size());
    for (size_t k = 0; k < chirp_.size(); ++k) values[k] = values[k].conjugate() * chirp_[k];
  }

 private:
  void run_radix2_fft(std::vector<Complex>& values) const {
    for (size_t i = 1, reversed = 0; i < size_; ++i) {
      reversed ^= size_ - (size_ >> (std::countr_zero(i) + 1));
      if (i < reversed) std::swap(values[i], values[reversed]);
    }
    for (size_t half = 1; half < size_; half *= 2) {
      const size_t step = size_ / (2 * half);
      for (size_t first = 0; first < size_; first += 2 * half) {
        for (size_t k = 0; k < half; ++k) {
          const Complex even = values[first + k];
          const Complex odd = values[first + half + k] * twiddles_[k * step];
          values[first + k] = even + odd;
          values[first + half + k] = even - odd;
        }
      }
    }
  }

  size_t size_;
  std::vector<Complex> twiddles_;
  std::vector<Complex> chirp_;
  std::vector<Complex> filter_;
};

/// Returns the transform axis, or nullopt if it is not known yet.
std::optional<int64_t> resolve_dft_axis(const Inputs& inputs) {
  const auto operand_values = inputs.has(2) ? inputs.get_int64s(2) : Shape{-2};
  if (!operand_values) return std::nullopt;
  const int64_t axis = normalize_axis(operand_values->front(), inputs.rank(0));
  INTARSIA_REQUIRE(axis != inputs.rank(0) - 1, "axis={} is the real/imaginary axis; expected axis in [0, {})",
                   operand_values->front(), inputs.rank(0) - 1);
  return axis;
}

int64_t resolve_dft_length(const Dft& dft, const Inputs& inputs, int64_t dim_size) {
  const auto operand_values = inputs.has(1) ? inputs.get_int64s(1) : Shape{};
  if (!operand_values || (operand_values->empty() && dim_size == free_dim)) return free_dim;
  const bool is_hermitian_input = dft.inverse && dft.onesided && dim_size <= INT32_MAX;
  const int64_t length = !operand_values->empty() ? operand_values->front()
                         : is_hermitian_input     ? 2 * (dim_size - 1)
                                                  : dim_size;
  INTARSIA_REQUIRE(length >= 1 && length <= INT32_MAX, "DFT length must be in [1, {}], got {}", INT32_MAX, length);
  return length;
}

}  // namespace

std::pair<int64_t, int64_t> Dft::resolve_axis_and_length(const Inputs& inputs) const {
  const int64_t axis = *resolve_dft_axis(inputs);
  return {axis, resolve_dft_length(*this, inputs, inputs.shape(0)[axis])};
}

Types Dft::infer(const Inputs& inputs) const {
  require_floats(inputs);
  if (inputs.has(1)) require_one_element(inputs, 1);
  if (inputs.has(2)) require_one_element(inputs, 2);
  Shape shape = inputs.shape(0);
  INTARSIA_REQUIRE(shape.size() >= 2 && (shape.back() == 2 || are_dims_compatible(shape.back(), 1)),
                   "input must have rank >= 2 and a last dimension of 1 (real) or 2 (complex), got shape {}",
                   to_string(shape));
  const auto axis = resolve_dft_axis(inputs);
  const int64_t length = resolve_dft_length(*this, inputs, axis ? shape[*axis] : free_dim);
  if (axis) {
    shape[*axis] = onesided && !inverse && length != free_dim ? length / 2 + 1 : length;
  } else {
    std::ranges::fill(shape, free_dim);
  }
  shape.back() = inverse && onesided ? 1 : 2;
  return {{inputs.dtype(0), std::move(shape)}};
}

void Dft::evaluate(const Inputs& inputs, Outputs outputs) const {
  const ConstTensorRef x = inputs[0];
  const TensorRef y = outputs[0];
  const int64_t axis = *resolve_dft_axis(inputs);
  const int64_t dim_size = x.shape()[axis];
  const int64_t length = resolve_dft_length(*this, inputs, dim_size);
  const int64_t output_length = y.shape()[axis];
  const int64_t inner = compute_dim_product(std::span(x.shape()).subspan(axis + 1, x.rank() - axis - 2));
  const int64_t signal_count = y.size() / (output_length * y.shape().back());
  const bool is_hermitian_input = inverse && onesided;
  // inverse(x) = conj(forward(conj(x))) / length.
  const double sign = inverse ? -1 : 1;
  const double scale = inverse ? 1.0 / length : 1;
  const FftPlan plan(length);
  std::vector<Complex> values;
  for (int64_t signal = 0; signal < signal_count; ++signal) {
    values.assign(length, {});
    const int64_t source = signal / inner * dim_size * inner + signal % inner;
    for (int64_t k = 0; k < std::min(dim_size, is_hermitian_input ? length / 2 + 1 : length); ++k) {
      const int64_t offset = source + k * inner;
      values[k] = x.shape().back() == 1 ? Complex{x.get_double(offset)}
                                        : Complex{x.get_double(2 * offset), sign * x.get_double(2 * offset + 1)};
      if (is_hermitian_input && k > 0) values[length - k] = values[k].conjugate();
    }
    plan.transform(values);
    const int64_t target = signal / inner * output_length * inner + signal % inner;
    for (int64_t k = 0; k < output_length; ++k) {
      const int64_t offset = (target + k * inner) * y.shape().back();
      y.set_double(offset, values[k].real * scale);
      if (!is_hermitian_input) y.set_double(offset + 1, values[k].imaginary * sign * scale);
    }
  }
}

Attributes Dft::attributes() const { return {{"inverse", int64_t{inverse}}, {"onesided", int64_t{onesided}}}; }

}  // namespace intarsia::ops
