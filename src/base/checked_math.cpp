#include "base/checked_math.h"

#include "base/error.h"

namespace intarsia {

int64_t checked_add(int64_t a, int64_t b) {
  int64_t sum = 0;
  if (__builtin_add_overflow(a, b, &sum))
    fail(ErrorCode::resource_exhausted, "int64 overflow computing size {} + {}", a, b);
  return sum;
}

int64_t checked_mul(int64_t a, int64_t b) {
  int64_t product = 0;
  if (__builtin_mul_overflow(a, b, &product))
    fail(ErrorCode::resource_exhausted, "int64 overflow computing size {} * {}", a, b);
  return product;
}

int64_t checked_product(std::span<const int64_t> factors) {
  int64_t product = 1;
  for (const int64_t factor : factors) product = checked_mul(product, factor);
  return product;
}

int64_t checked_positive_product(std::span<const int64_t> shape) {
  int64_t count = 1;
  for (const int64_t dim : shape) count = dim > 0 ? checked_mul(count, dim) : count;
  return count;
}

}  // namespace intarsia
