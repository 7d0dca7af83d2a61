#pragma once

#include "base/limit_tracker.h"
#include "import/tflite/model_file.h"

namespace intarsia::tflite {

/// Returns the declared type. Sub-byte integers are widened to 8 bits, and a complex type becomes a float type with a
/// trailing dimension of 2.
TensorType get_declared_type(const schema::Tensor& tensor);

inline bool is_complex(const schema::Tensor& tensor) {
  return tensor.type() == schema::ElementType::COMPLEX64 || tensor.type() == schema::ElementType::COMPLEX128;
}

/// Returns the tensor's data, densified and unpacked, or null if the file has none.
TensorPtr load_constant(const ModelFile& file, const schema::Tensor& tensor, LimitTracker& limit_tracker);

/// Returns a variable tensor's value before the first run.
TensorPtr make_initial_value(const ModelFile& file, const schema::Tensor& tensor, LimitTracker& limit_tracker);

}  // namespace intarsia::tflite
