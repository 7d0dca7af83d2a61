#include "base/float16.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

// Casts of `_Float16` and `__bf16` are no substitute: they quiet signaling NaNs when widening, keep NaN payloads when
// narrowing, and are library calls on baseline x86-64.
namespace intarsia {
namespace {

uint16_t narrow_to_16_bits(double value, int fraction_bits) {
  const int infinity = 0x7fff >> fraction_bits << fraction_bits;
  const int min_exponent = 2 - (1 << (14 - fraction_bits));
  const int sign = std::signbit(value) ? 0x8000 : 0;
  if (std::isnan(value)) return sign | infinity | 1 << (fraction_bits - 1);
  if (std::isinf(value)) return sign | infinity;
  const int exponent = value == 0 ? min_exponent : std::max(std::ilogb(value), min_exponent);
  // The significand's leading one, and any carry out of its rounding, add to the exponent field.
  const int significand = static_cast<int>(std::nearbyint(std::ldexp(std::abs(value), fraction_bits - exponent)));
  return sign | std::min(((exponent - min_exponent) << fraction_bits) + significand, infinity);
}

// Branch-free, so that loops calling it vectorize.
[[gnu::always_inline]] inline uint32_t widen_float16(uint16_t bits) {
  const auto magnitude = static_cast<int32_t>(bits & 0x7fffU);
  const uint32_t is_subnormal = -static_cast<uint32_t>(magnitude < 0x400);
  const uint32_t is_special = -static_cast<uint32_t>(magnitude >= 0x7c00);
  const auto subnormal = std::bit_cast<uint32_t>(static_cast<float>(magnitude) * 0x1p-24F);
  const uint32_t normal = ((magnitude << 13) + ((127U - 15U) << 23)) | (is_special & 0x7f800000U);
  return (subnormal & is_subnormal) | (normal & ~is_subnormal) | (bits & 0x8000U) << 16;
}

}  // namespace

float from_float16(uint16_t bits) { return std::bit_cast<float>(widen_float16(bits)); }

void from_float16(const std::byte* bits, int64_t count, std::byte* floats) {
  constexpr int64_t block_size = 256;
  uint16_t narrow[block_size] = {};
  uint32_t wide[block_size];
  for (int64_t first = 0; first < count; first += block_size) {
    const int64_t size = std::min(block_size, count - first);
    std::memcpy(narrow, bits + first * sizeof(uint16_t), size * sizeof(uint16_t));
    for (int64_t i = 0; i < block_size; ++i) wide[i] = widen_float16(narrow[i]);
    std::memcpy(floats + first * sizeof(float), wide, size * sizeof(float));
  }
}

float from_bfloat16(uint16_t bits) { return std::bit_cast<float>(static_cast<uint32_t>(bits) << 16); }

uint16_t to_float16(double value) { return narrow_to_16_bits(value, 10); }

uint16_t to_bfloat16(double value) { return narrow_to_16_bits(value, 7); }

}  // namespace intarsia
