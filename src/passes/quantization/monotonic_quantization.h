#pragma once

#include "ops/quantization/quantize.h"
#include "passes/pattern_match.h"

namespace intarsia::passes {

/// Whether `type` is per tensor, has at most 16 bits, can represent 0, and dequantizes in strictly increasing order.
bool is_monotonic_quantization(const ops::QuantizedType& type);
/// Returns the input of the Dequantize that produces `value`, if its quantization is monotonic; else null.
Value* match_monotonic_dequantize(const Value* value);

}  // namespace intarsia::passes
