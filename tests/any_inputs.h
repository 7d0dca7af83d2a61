#pragma once

#include <algorithm>
#include <deque>

#include "intarsia/intarsia.h"

namespace intarsia::test {

/// Zero-filled inputs for an arbitrary model. Zeros are valid indices, and each free dimension is set to 3.
struct ZeroInputs {
  /// Stops at the first input that has more than `max_bytes`, so that a run is rejected.
  ZeroInputs(const Model& model, size_t max_bytes) {
    for (const TensorInfo& input : model.inputs()) {
      Shape shape = input.type.shape;
      std::replace(shape.begin(), shape.end(), free_dim, int64_t{3});
      const TensorType type = input.type.with_shape(shape);
      if (type.byte_size() > max_bytes) return;
      const TensorHandle& value = values.emplace_back(TensorHandle::owning(type));
      std::ranges::fill(value.bytes(), std::byte{0});
      bindings.emplace_back(bindings.size(), value);
    }
  }

  std::deque<TensorHandle> values;
  std::vector<InputBinding> bindings;
};

}  // namespace intarsia::test
