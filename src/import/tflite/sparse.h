#pragma once

#include "import/tflite/model_file.h"

namespace intarsia::tflite {

/// Converts a sparse tensor to dense. The format is a tree with one level per axis and per block dimension, in any
/// order. A level is either dense or compressed (CSR), and `values` are the leaves.
TensorPtr densify(const TensorType& type, const schema::Sparsity& sparsity, std::span<const std::byte> values);

}  // namespace intarsia::tflite
