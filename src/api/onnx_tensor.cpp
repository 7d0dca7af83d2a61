#include "intarsia/onnx_tensor.h"

#include "api/build_config.h"
#include "base/error.h"
#include "import/onnx/tensor_proto.h"

namespace intarsia {

NamedTensor read_onnx_tensor(std::span<const std::byte> bytes) {
  try {
    if constexpr (build_config::onnx) {
      onnx::WeightSource source;
      LimitTracker limit_tracker(Limits{});
      const onnx::DecodedTensor decoded = onnx::decode_tensor({onnx::as_string_view(bytes)}, source, limit_tracker);
      const ConstTensorRef tensor = decoded.tensor->ref();
      const TensorHandle value = TensorHandle::owning(tensor.type());
      value.copy_from({tensor.data(), tensor.type().byte_size()});
      return {std::string(decoded.name), value};
    }
    build_config::fail_component_disabled("ONNX", "read_onnx_tensor");
  } catch (const Error& error) {
    const ErrorCode code = error.code() == ErrorCode::invalid_model ? ErrorCode::invalid_argument : error.code();
    fail(code, "cannot read an ONNX TensorProto: {}", error.what());
  }
}

}  // namespace intarsia
