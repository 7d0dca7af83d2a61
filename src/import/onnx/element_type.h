#pragma once

#include "intarsia/types.h"

namespace intarsia::onnx {

/// The in-memory representation of a TensorProto.DataType.
struct ElementType {
  DataType dtype = DataType::float32;
  int packed_bits = 0;  ///< 2 or 4 for sub-byte integers, which are unpacked to `dtype`; otherwise 0.
};

/// Converts a TensorProto.DataType. Throws ErrorCode::unsupported, with its name, if no DataType can represent it.
ElementType to_element_type(int64_t code);

/// Like `to_element_type`, but also rejects sub-byte integers: only constants can be unpacked.
DataType to_data_type(int64_t code);

/// Returns the TensorProto.DataType code of `dtype`.
int64_t to_onnx_element_type(DataType dtype);

}  // namespace intarsia::onnx
