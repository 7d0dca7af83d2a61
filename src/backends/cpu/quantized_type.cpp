#include "backends/cpu/quantized_type.h"

#include <algorithm>

namespace intarsia::cpu {

bool is_supported_quantized_type(const ops::QuantizedType& type) {
  if (!type.quantization || size_of(type.dtype) > 2) return false;
  const auto [min_zero_point, max_zero_point] = std::ranges::minmax(type.quantization->zero_points);
  return min_zero_point >= type.min_value() && max_zero_point <= type.max_value();
}

}  // namespace intarsia::cpu
