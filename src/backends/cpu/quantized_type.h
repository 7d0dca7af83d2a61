#pragma once

#include "ops/quantization/quantize.h"

namespace intarsia::cpu {

/// Whether the integer kernels support the type: 8- or 16-bit quantized, with zero points in the range of its dtype.
bool is_supported_quantized_type(const ops::QuantizedType& type);

}  // namespace intarsia::cpu
