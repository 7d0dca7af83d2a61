#pragma once

#include <cstdint>
#include <span>

namespace intarsia {

/// Size arithmetic that throws ErrorCode::resource_exhausted on int64 overflow.
int64_t checked_add(int64_t a, int64_t b);
int64_t checked_mul(int64_t a, int64_t b);
int64_t checked_product(std::span<const int64_t> factors);
/// The product of the positive dimensions. An empty tensor has no bytes, but loops and index tables still scale with
/// its other dimensions.
int64_t checked_positive_product(std::span<const int64_t> shape);

/// Require a >= 0 and b > 0. Always inlined, so that code compiled for a wider instruction set may call them.
[[gnu::always_inline]] constexpr int64_t ceil_div(int64_t a, int64_t b) { return a / b + (a % b != 0); }
[[gnu::always_inline]] constexpr int64_t round_up(int64_t a, int64_t b) { return ceil_div(a, b) * b; }

}  // namespace intarsia
