#pragma once

#include "runtime/compile/stage.h"
#include "runtime/execute/external_tensor.h"

namespace intarsia::runtime {

/// Holds a contiguous tensor that outlives a stage: an input, an output, a state, or a tensor live in a later stage.
struct TensorSlot {
  std::byte* data = nullptr;  ///< Null until `external` is accessed from the host.
  Shape shape;
  size_t bytes = 0;
  ExternalTensor* external = nullptr;
  std::shared_ptr<Storage> owned_storage;

  std::byte* host_address() { return data || !external ? data : data = external->host_address(); }
  void set_data(const std::byte* address, size_t size);
  /// Points the slot at `size` bytes of its owned storage.
  void use_owned_storage(const TensorHandleFactory& factory, size_t size);
  /// Copies a tensor into the owned storage.
  void assign(const TensorHandleFactory& factory, const Shape& new_shape, std::span<const std::byte> values);
  size_t owned_bytes() const { return owned_storage ? owned_storage->size() : 0; }
};

const std::byte* get_tensor_address(const LiveTensor& tensor, std::span<TensorSlot> slots);

}  // namespace intarsia::runtime
