#include "runtime/execute/tensor_slot.h"

#include <algorithm>

#include "runtime/execute/reserve_storage.h"

namespace intarsia::runtime {

void TensorSlot::set_data(const std::byte* address, size_t size) {
  data = size == 0 ? empty_tensor_address() : const_cast<std::byte*>(address);
  bytes = size;
  external = nullptr;
}

void TensorSlot::use_owned_storage(const TensorHandleFactory& factory, size_t size) {
  data = nullptr;
  reserve_storage(owned_storage, factory, size);
  set_data(owned_storage ? owned_storage->host_address() : nullptr, size);
}

void TensorSlot::assign(const TensorHandleFactory& factory, const Shape& new_shape, std::span<const std::byte> values) {
  use_owned_storage(factory, values.size());
  shape = new_shape;
  std::copy(values.begin(), values.end(), data);
}

const std::byte* get_tensor_address(const LiveTensor& tensor, std::span<TensorSlot> slots) {
  if (tensor.value) return tensor.value->ref().data();
  return tensor.slot != no_slot ? slots[tensor.slot].host_address() : empty_tensor_address();
}

}  // namespace intarsia::runtime
