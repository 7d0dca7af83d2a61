#pragma once

#include "intarsia/tensor_handle.h"

/// NumPy's .npy format.
namespace intarsia::cli {

inline constexpr std::string_view npy_magic = "\x93NUMPY";

/// Parses any format version, byte order and axis order into a contiguous tensor.
TensorHandle parse_npy(std::string_view file);

/// .npy has no bfloat16 type, so bfloat16 tensors are written as float32.
std::string format_npy(const ConstTensorHandle& tensor);

}  // namespace intarsia::cli
