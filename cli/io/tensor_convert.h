#pragma once

#include "intarsia/tensor_handle.h"

/// Conversions between contiguous tensors of any element type and doubles.
namespace intarsia::cli {

/// Dequantizes if the type of `tensor` is quantized.
std::vector<double> to_doubles(const ConstTensorHandle& tensor);

/// Quantizes if `type` is quantized. Integer conversion rounds to nearest and saturates.
TensorHandle from_doubles(std::vector<double> values, const TensorType& type);

TensorHandle to_float32(const ConstTensorHandle& tensor);

/// Returns the raw elements, comma-separated, each in its shortest round-trip form. Non-finite values become `null`.
std::string format_json_elements(const ConstTensorHandle& tensor);

}  // namespace intarsia::cli
