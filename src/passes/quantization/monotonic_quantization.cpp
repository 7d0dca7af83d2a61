#include "passes/quantization/monotonic_quantization.h"

namespace intarsia::passes {

bool is_monotonic_quantization(const ops::QuantizedType& type) {
  const Quantization* quantization = type.quantization.get();
  if (!quantization || !quantization->per_tensor() || size_of(type.dtype) > 2) return false;
  const float scale = quantization->scales[0];
  const int32_t zero_point = quantization->zero_points[0];
  return scale > 1e-30F && scale < 1e30F && zero_point >= type.min_value() && zero_point <= type.max_value();
}

Value* match_monotonic_dequantize(const Value* value) {
  const bool matches = match_producer<ops::Dequantize>(value) &&
                       is_monotonic_quantization(ops::QuantizedType::from_type(get_producer_input(value)->type));
  return matches ? get_producer_input(value) : nullptr;
}

}  // namespace intarsia::passes
