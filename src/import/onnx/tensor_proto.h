#pragma once

#include "base/limit_tracker.h"
#include "import/onnx/external_data.h"
#include "import/onnx/proto.h"

namespace intarsia::onnx {

struct DecodedTensor {
  std::string_view name;
  TensorPtr tensor;     ///< Dense. Borrows the file's bytes (zero-copy) if they need no conversion.
  int packed_bits = 0;  ///< As in ElementType.
};

DecodedTensor decode_tensor(const EncodedTensor& encoded, WeightSource& source, LimitTracker& limit_tracker);

}  // namespace intarsia::onnx
