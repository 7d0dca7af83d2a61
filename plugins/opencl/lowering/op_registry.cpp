#include "opencl/lowering/op_registry.h"

#include "base/error.h"

namespace intarsia::opencl {
namespace {

void check_tensor(const IntarsiaPluginTensor& tensor, bool accepts_integers, bool accepts_bytes) {
  if (tensor.id == INTARSIA_PLUGIN_NO_TENSOR) return;
  if (tensor.scale_count > 0) fail(ErrorCode::unsupported, "quantized tensors are not supported");
  if (tensor.rank < 0 || tensor.rank > max_rank) {
    fail(ErrorCode::unsupported, "tensors need a known rank of at most {}", int{max_rank});
  }
  const auto dtype = static_cast<DataType>(tensor.dtype);
  const bool is_supported =
      dtype == DataType::float32 ||
      (accepts_integers && (dtype == DataType::int32 || dtype == DataType::int64 || dtype == DataType::boolean)) ||
      (accepts_bytes && (dtype == DataType::int8 || dtype == DataType::uint8));
  if (!is_supported) fail(ErrorCode::unsupported, "this operator has no kernel for {}", name_of(dtype));
}

}  // namespace

OpRegistry::OpRegistry() {
  for (const auto register_ops : {register_attention, register_conv_and_pool, register_data_movement,
                                  register_elementwise, register_matmul, register_reductions, register_resize}) {
    register_ops(*this);
  }
}

void OpRegistry::check_support(const NodeView& node, const Device& device) const {
  const auto found = registrations_.find(node.op());
  const IntarsiaPluginNode& raw = node.raw();
  if (raw.domain || found == registrations_.end()) fail(ErrorCode::unsupported, "this operator has no kernel");
  const KernelRegistration& registration = found->second;
  // Bytes are mostly quantized values, which belong with the backend that computes on them. An image is cast first.
  const bool accepts_bytes = node.op() == "Cast";
  for (size_t i = 0; i < raw.output_count; ++i)
    check_tensor(raw.outputs[i], registration.accepts_integers, accepts_bytes);
  for (size_t i = 0; i < raw.input_count; ++i) {
    if (registration.is_device_input(i)) check_tensor(raw.inputs[i], registration.accepts_integers, accepts_bytes);
  }
  if (registration.check_support) registration.check_support(node, device);
}

}  // namespace intarsia::opencl
