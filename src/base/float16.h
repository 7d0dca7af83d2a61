#pragma once

#include <cstddef>
#include <cstdint>

namespace intarsia {

/// Conversions of float16 and bfloat16 bit patterns. Narrowing rounds once, to nearest even.
float from_float16(uint16_t bits);
/// Converts `count` elements. Neither buffer needs to be aligned.
void from_float16(const std::byte* bits, int64_t count, std::byte* floats);
float from_bfloat16(uint16_t bits);
uint16_t to_float16(double value);
uint16_t to_bfloat16(double value);

}  // namespace intarsia
