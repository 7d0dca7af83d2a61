#pragma once

#include "intarsia/tensor_handle.h"

namespace intarsia {

struct NamedTensor {
  std::string name;  ///< May be empty.
  TensorHandle value;
};

/// Copies the tensor out of a serialized TensorProto, as in ONNX's test data sets (`input_0.pb`). Throws Error if
/// `bytes` is not a valid TensorProto.
INTARSIA_API NamedTensor read_onnx_tensor(std::span<const std::byte> bytes);

}  // namespace intarsia
