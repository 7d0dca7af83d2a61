#pragma once

#include <span>

#include "ir/tensor.h"

namespace intarsia::ops {

/// Decodes the element storage formats that ONNX and TFLite files share.

/// Unpacks `bits`-bit fields, least significant first, into an int8 or uint8 tensor. Each of the `rows` equal parts
/// starts on a byte boundary. Throws unless `bytes` has exactly the required size.
TensorPtr unpack_subbyte_integers(TensorType type, std::span<const std::byte> bytes, int bits, int64_t rows = 1);

/// Maps bool bytes to 0 or 1: kernels rely on that, and a file may contain any byte. Other dtypes pass through.
TensorPtr canonicalize_booleans(TensorPtr raw);

}  // namespace intarsia::ops
