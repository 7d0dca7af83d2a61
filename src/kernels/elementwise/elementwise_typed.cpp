#include <cstring>

#include "kernels/elementwise/elementwise.h"
#include "kernels/simd/simd.h"

/// Elementwise kernels that mix element sizes or need operations without a SIMD instruction. They are scalar functions
/// in fixed-length loops, which the compiler auto-vectorizes where possible.
namespace intarsia::kernels::INTARSIA_ISA {
namespace typed_elementwise {
namespace {

/// The storage type of a boolean.
enum class Boolean : uint8_t {};

constexpr Boolean to_boolean(bool value) { return static_cast<Boolean>(value); }
constexpr bool is_true(Boolean value) { return value != Boolean{}; }

constexpr int64_t batch_size = 4 * lanes;

/// Reads one operand in batches. A scalar is read from a batch of broadcast copies.
template <typename T>
class OperandReader {
 public:
  HWY_INLINE OperandReader(const std::byte* data, bool is_scalar)
      : next_(reinterpret_cast<const T*>(data)), step_(batch_size) {
    if (!is_scalar) return;
    const T value = *next_;
    for (T& copy : broadcast_values_) copy = value;
    next_ = broadcast_values_;
    step_ = 0;
  }
  HWY_INLINE T operator[](int64_t index) const { return next_[index]; }
  HWY_INLINE void advance() { next_ += step_; }

 private:
  const T* next_;
  int64_t step_;
  T broadcast_values_[batch_size];
};

template <typename Function, typename... Readers>
HWY_INLINE void apply_batched(const Function& function, std::byte* result, int64_t count, Readers&&... readers) {
  using Result = decltype(function(readers[0]...));
  auto* y = reinterpret_cast<Result*>(result);
  for (; count >= batch_size; count -= batch_size, y += batch_size) {
    Result results[batch_size];
    for (int64_t i = 0; i < batch_size; ++i) results[i] = function(readers[i]...);
    std::memcpy(y, results, sizeof(results));
    (readers.advance(), ...);
  }
  for (int64_t i = 0; i < count; ++i) y[i] = function(readers[i]...);
}

template <typename T, auto Function>
HWY_FLATTEN void apply_unary(const std::byte* a, const std::byte* /*b*/, const std::byte* /*c*/, std::byte* result,
                             int64_t count, const ElementwiseParams& /*parameters*/) {
  apply_batched(Function, result, count, OperandReader<T>(a, false));
}

template <typename T, auto Function>
HWY_FLATTEN void apply_binary(const std::byte* a, const std::byte* b, const std::byte* /*c*/, std::byte* result,
                              int64_t count, const ElementwiseParams& parameters) {
  apply_batched(Function, result, count, OperandReader<T>(a, parameters.scalar_mask & 1),
                OperandReader<T>(b, parameters.scalar_mask & 2));
}

template <typename Bits>
HWY_FLATTEN void where(const std::byte* a, const std::byte* b, const std::byte* c, std::byte* result, int64_t count,
                       const ElementwiseParams& parameters) {
  apply_batched([](Boolean condition, Bits if_true, Bits if_false) { return is_true(condition) ? if_true : if_false; },
                result, count, OperandReader<Boolean>(a, parameters.scalar_mask & 1),
                OperandReader<Bits>(b, parameters.scalar_mask & 2), OperandReader<Bits>(c, parameters.scalar_mask & 4));
}

template <typename T>
HWY_FLATTEN void clip(const std::byte* a, const std::byte* /*b*/, const std::byte* /*c*/, std::byte* result,
                      int64_t count, const ElementwiseParams& parameters) {
  const auto clamp_value = [low = static_cast<T>(parameters.low), high = static_cast<T>(parameters.high)](T x) {
    const T clamped_low = x < low ? low : x;
    return high < clamped_low ? high : clamped_low;
  };
  apply_batched(clamp_value, result, count, OperandReader<T>(a, false));
}

/// Floats are truncated and saturated to int64, with NaN converted to zero. Integer narrowing wraps.
template <typename From, typename To>
To convert(From x) {
  if constexpr (std::is_same_v<From, Boolean>) {
    return static_cast<To>(is_true(x));
  } else if constexpr (std::is_same_v<To, Boolean>) {
    return to_boolean(x != 0);
  } else if constexpr (std::is_same_v<From, float> && std::is_integral_v<To>) {
    if (__builtin_fabsf(x) < 0x1p63F) return static_cast<To>(static_cast<int64_t>(x));
    return static_cast<To>(x > 0 ? INT64_MAX : x < 0 ? INT64_MIN : 0);
  } else {
    return static_cast<To>(x);  // NOLINT(bugprone-signed-char-misuse)
  }
}

/// Vectorized fast path for the usual case in which all values fit in int32.
template <typename To>
HWY_FLATTEN void truncate_floats(const std::byte* a, const std::byte* b, const std::byte* c, std::byte* result,
                                 int64_t count, const ElementwiseParams& parameters) {
  const auto* x = reinterpret_cast<const float*>(a);
  auto fits_int32 = hn::FirstN(f32, lanes);
  const int64_t vector_end = count / lanes * lanes;
  for (int64_t i = 0; i < vector_end; i += lanes)
    fits_int32 = hn::And(fits_int32, hn::Abs(load(x + i)) < splat(0x1p31F));
  const int64_t fast_count = hn::AllTrue(f32, fits_int32) ? vector_end : 0;
  apply_batched([](float value) { return static_cast<To>(static_cast<int32_t>(value)); }, result, fast_count,
                OperandReader<float>(a, false));
  apply_unary<float, convert<float, To>>(a + fast_count * sizeof(float), b, c, result + fast_count * sizeof(To),
                                         count - fast_count, parameters);
}

HWY_INLINE uint32_t to_bits(float x) { return __builtin_bit_cast(uint32_t, x); }
HWY_INLINE float from_bits(uint32_t bits) { return __builtin_bit_cast(float, bits); }

/// The difference between the exponent biases of float32 and float16.
constexpr uint32_t exponent_bias_delta = (127 - 15) << 23;

/// Avoids denormal float32 intermediates, which are flushed to zero during inference.
float from_float16(uint16_t x) {
  const uint32_t magnitude = (x & 0x7fffU) << 13;
  const uint32_t denormal = to_bits(static_cast<float>(x & 0x3ff) * 0x1p-24F);
  const uint32_t normal = magnitude + (magnitude >= 31U << 23 ? 2 * exponent_bias_delta : exponent_bias_delta);
  const uint32_t is_denormal = magnitude < 1U << 23 ? ~0U : 0;
  return from_bits((denormal & is_denormal) | (normal & ~is_denormal) | (x & 0x8000U) << 16);
}

/// Rounds to nearest, ties to even.
uint16_t to_float16(float x) {
  const uint32_t magnitude = to_bits(x) & 0x7fffffff;
  // The float32 ULP at 0.5 equals the spacing of float16 denormals, so the addition performs the rounding.
  const uint32_t denormal = to_bits(from_bits(magnitude) + 0.5F) - to_bits(0.5F);
  const uint32_t rounded = (magnitude - exponent_bias_delta + 0xfff + (magnitude >> 13 & 1)) >> 13;
  const uint32_t normal = magnitude > 0x7f800000 ? 0x7e00 : rounded < 0x7c00 ? rounded : 0x7c00;
  const uint32_t is_denormal = magnitude < to_bits(0x1p-14F) ? ~0U : 0;
  return static_cast<uint16_t>((denormal & is_denormal) | (normal & ~is_denormal) | (to_bits(x) >> 16 & 0x8000));
}

ElementwiseFn select_float16_cast(DataType output_type) {
  return output_type == DataType::float32 ? apply_unary<uint16_t, from_float16> : nullptr;
}

template <typename From, typename To>
constexpr ElementwiseFn get_cast_kernel() {
  if constexpr (std::is_same_v<From, float> && std::is_integral_v<To>) return truncate_floats<To>;
  return apply_unary<From, convert<From, To>>;
}

template <typename From>
ElementwiseFn select_cast(DataType output_type) {
  switch (output_type) {
    case DataType::float32: return get_cast_kernel<From, float>();
    case DataType::float16: return apply_unary<From, [](From x) { return to_float16(convert<From, float>(x)); }>;
    case DataType::int8:
    case DataType::uint8: return get_cast_kernel<From, uint8_t>();
    case DataType::int32: return get_cast_kernel<From, int32_t>();
    case DataType::int64: return get_cast_kernel<From, int64_t>();
    case DataType::boolean: return get_cast_kernel<From, Boolean>();
    default: return nullptr;
  }
}

template <typename T>
constexpr TypedElementwiseKernels make_ordered_kernels() {
  return {
      .equal = apply_binary<T, [](T a, T b) { return to_boolean(a == b); }>,
      .less = apply_binary<T, [](T a, T b) { return to_boolean(a < b); }>,
      .less_equal = apply_binary<T, [](T a, T b) { return to_boolean(a <= b); }>,
      .where = where<hwy::MakeUnsigned<T>>,
      .select_cast = select_cast<T>,
  };
}

template <typename T>
constexpr TypedElementwiseKernels make_narrow_integer_kernels() {
  return {.where = where<hwy::MakeUnsigned<T>>, .clip = clip<T>, .select_cast = select_cast<T>};
}

template <typename T>
constexpr TypedElementwiseKernels make_wide_integer_kernels() {
  using Bits = hwy::MakeUnsigned<T>;
  TypedElementwiseKernels table = make_ordered_kernels<T>();
  table.add = apply_binary<Bits, [](Bits a, Bits b) { return a + b; }>;
  table.sub = apply_binary<Bits, [](Bits a, Bits b) { return a - b; }>;
  table.mul = apply_binary<Bits, [](Bits a, Bits b) { return a * b; }>;
  table.div = apply_binary<T, [](T a, T b) { return a / b; }>;
  table.mod = apply_binary<T, [](T a, T b) { return a % b + (a % b < 0 ? b : 0); }>;
  table.min = apply_binary<T, [](T a, T b) { return b < a ? b : a; }>;
  table.max = apply_binary<T, [](T a, T b) { return a < b ? b : a; }>;
  table.abs = apply_unary<Bits, [](Bits x) { return static_cast<T>(x) < 0 ? -x : x; }>;
  table.neg = apply_unary<Bits, [](Bits x) { return -x; }>;
  table.clip = clip<T>;
  return table;
}

constexpr TypedElementwiseKernels make_float_kernels() {
  TypedElementwiseKernels table = make_ordered_kernels<float>();
  table.is_nan = apply_unary<float, [](float x) { return to_boolean(__builtin_isnan(x)); }>;
  table.pow = apply_binary<float, [](float a, float b) { return __builtin_powf(a, b); }>;
  table.atan2 = apply_binary<float, [](float a, float b) { return __builtin_atan2f(a, b); }>;
  return table;
}

constexpr TypedElementwiseKernels boolean_kernels = {
    .equal = apply_binary<Boolean, [](Boolean a, Boolean b) { return to_boolean(is_true(a) == is_true(b)); }>,
    .where = where<uint8_t>,
    .logical_not = apply_unary<Boolean, [](Boolean x) { return to_boolean(!is_true(x)); }>,
    .logical_and = apply_binary<Boolean, [](Boolean a, Boolean b) { return to_boolean(is_true(a) && is_true(b)); }>,
    .logical_or = apply_binary<Boolean, [](Boolean a, Boolean b) { return to_boolean(is_true(a) || is_true(b)); }>,
    .logical_xor = apply_binary<Boolean, [](Boolean a, Boolean b) { return to_boolean(is_true(a) != is_true(b)); }>,
    .select_cast = select_cast<Boolean>,
};

template <TypedElementwiseKernels (*Make)()>
constexpr TypedElementwiseKernels kernel_table = Make();

const TypedElementwiseKernels& get_kernels(DataType dtype) {
  static constexpr TypedElementwiseKernels no_kernels = {};
  static constexpr TypedElementwiseKernels float16_kernels = {.select_cast = select_float16_cast};
  switch (dtype) {
    case DataType::float32: return kernel_table<make_float_kernels>;
    case DataType::float16: return float16_kernels;
    case DataType::int8: return kernel_table<make_narrow_integer_kernels<int8_t>>;
    case DataType::uint8: return kernel_table<make_narrow_integer_kernels<uint8_t>>;
    case DataType::int16: return kernel_table<make_narrow_integer_kernels<int16_t>>;
    case DataType::int32: return kernel_table<make_wide_integer_kernels<int32_t>>;
    case DataType::int64: return kernel_table<make_wide_integer_kernels<int64_t>>;
    case DataType::boolean: return boolean_kernels;
    default: return no_kernels;
  }
}

}  // namespace
}  // namespace typed_elementwise

extern constinit const TypedElementwiseRegistry typed_elementwise_kernels = {typed_elementwise::get_kernels};

}  // namespace intarsia::kernels::INTARSIA_ISA
