#include "intarsia/tensor_handle.h"

#include "base/error.h"
#include "memory/handle_state.h"

namespace intarsia {

ConstTensorHandle::ConstTensorHandle(TensorType type, std::shared_ptr<const TensorHandleFactory> factory)
    : state_(std::make_shared<State>(std::move(type), std::span<const int64_t>(), false, std::move(factory))) {}

ConstTensorHandle ConstTensorHandle::borrow(TensorType type, const void* data, size_t size,
                                            std::span<const int64_t> byte_strides) {
  auto state = std::make_shared<State>(std::move(type), byte_strides, false);
  State::require_buffer(state->type, state->byte_extent, data, size);
  state->bind(HandleKind::borrowed, nullptr, const_cast<void*>(data), 0);
  return ConstTensorHandle(std::move(state));
}

ConstTensorHandle::State& ConstTensorHandle::state() const {
  if (!state_)
    fail(ErrorCode::invalid_state, "the handle refers to no tensor: it is default-constructed or was moved from");
  return *state_;
}

HandleKind ConstTensorHandle::kind() const { return state().kind; }
bool ConstTensorHandle::has_memory() const { return state().root().kind != HandleKind::empty; }
const TensorType& ConstTensorHandle::type() const { return state().type; }
std::span<const int64_t> ConstTensorHandle::byte_strides() const { return state().byte_strides; }
size_t ConstTensorHandle::byte_size() const { return state().byte_size; }
size_t ConstTensorHandle::byte_extent() const { return state().byte_extent; }
bool ConstTensorHandle::is_dense() const { return state().dense; }
const std::shared_ptr<const TensorHandleFactory>& ConstTensorHandle::factory() const { return state().factory; }
const std::shared_ptr<Storage>& ConstTensorHandle::storage() const { return state().root().storage; }
size_t ConstTensorHandle::storage_offset() const { return state().get_total_offset(); }

const std::byte* ConstTensorHandle::host_address() const {
  const std::byte* block = state().root().address;
  return block ? block + storage_offset() : nullptr;
}

std::optional<ExternalMemory> ConstTensorHandle::exported(MemorySource source) const {
  if (source == MemorySource::host && host_address()) return ExternalMemory::host(host_address(), byte_extent());
  std::optional<ExternalMemory> memory = storage() ? storage()->exported(source) : std::nullopt;
  if (memory) {
    memory->offset += storage_offset();
    memory->size = byte_extent();
    memory->read_only = true;
  }
  return memory;
}

std::byte* ConstTensorHandle::dense_address(std::optional<DataType> dtype, Access access) const {
  state().require_access(access);
  auto* data = const_cast<std::byte*>(host_address());
  if (!is_dense() || (!data && byte_size() > 0)) {
    fail(ErrorCode::invalid_state, "{} {}; map it, or copy it", to_string(type()),
         is_dense() ? "is not in host-accessible memory" : "is not contiguous");
  }
  state().require_typed_access(dtype, data);
  return data;
}

Mapping ConstTensorHandle::map(bool blocking) const { return {*this, Access::read, blocking}; }

ConstTensorHandle ConstTensorHandle::sub_tensor(Shape shape, std::span<const int64_t> origin) const {
  const State& parent_state = state();
  bool is_inside = shape.size() == parent_state.type.shape.size() && origin.size() == shape.size();
  for (size_t axis = 0; is_inside && axis < shape.size(); ++axis) {
    is_inside = shape[axis] >= 0 && origin[axis] >= 0 && origin[axis] <= parent_state.type.shape[axis] - shape[axis];
  }
  INTARSIA_REQUIRE(is_inside, "a sub-tensor of shape {} at origin {} is out of bounds for {}", to_string(shape),
                   to_string(origin), to_string(parent_state.type));

  TensorType type = parent_state.type.with_shape(std::move(shape));
  if (type.quantization && !type.quantization->per_tensor()) {
    const Quantization& parent_quantization = *type.quantization;
    INTARSIA_REQUIRE(parent_quantization.axis >= 0 && parent_quantization.axis < type.rank() &&
                         std::ssize(parent_quantization.scales) == parent_state.type.shape[parent_quantization.axis] &&
                         parent_quantization.zero_points.size() == parent_quantization.scales.size(),
                     "the quantization of {} does not match its shape", to_string(parent_state.type));
    const auto slice_channels = [&](const auto& values) {
      return std::vector(values.begin() + origin[parent_quantization.axis],
                         values.begin() + origin[parent_quantization.axis] + type.shape[parent_quantization.axis]);
    };
    const int64_t axis = type.shape[parent_quantization.axis] == 1 ? 0 : parent_quantization.axis;
    type.quantization = std::make_shared<Quantization>(Quantization{
        slice_channels(parent_quantization.scales), slice_channels(parent_quantization.zero_points), axis});
  }
  auto sub_state =
      std::make_shared<State>(std::move(type), parent_state.byte_strides, parent_state.writable, parent_state.factory);
  sub_state->kind = HandleKind::sub_tensor;
  sub_state->parent = state_;
  for (size_t axis = 0; axis < origin.size() && sub_state->byte_size > 0; ++axis) {
    sub_state->offset += origin[axis] * parent_state.byte_strides[axis];
  }
  state_->has_sub_tensors = true;
  return ConstTensorHandle(std::move(sub_state));
}

ConstTensorHandle ConstTensorHandle::parent() const { return ConstTensorHandle(state().parent); }

void ConstTensorHandle::import(const ExternalMemory& memory) { state().import(memory, false); }

ImportRefusal ConstTensorHandle::import_refusal(const ExternalMemory& memory) const {
  return state().import_refusal(memory, false);
}

void ConstTensorHandle::unimport() {
  if (kind() == HandleKind::borrowed) state().bind(HandleKind::empty, nullptr, nullptr, 0);
}

void ConstTensorHandle::rebind(const TensorType& type, const void* data, size_t size) {
  state().rebind(type, data, size, false);
}

TensorHandle::TensorHandle(TensorType type, std::shared_ptr<const TensorHandleFactory> factory)
    : ConstTensorHandle(std::move(type), std::move(factory)) {
  state_->writable = true;
}

TensorHandle TensorHandle::owning(TensorType type, std::shared_ptr<const TensorHandleFactory> factory) {
  TensorHandle handle(std::move(type), std::move(factory));
  handle.allocate();
  return handle;
}

TensorHandle TensorHandle::borrow(TensorType type, void* data, size_t size, std::span<const int64_t> byte_strides) {
  TensorHandle handle(ConstTensorHandle::borrow(std::move(type), data, size, byte_strides).state_);
  handle.state_->writable = true;
  return handle;
}

TensorHandle TensorHandle::planned(TensorType type, std::shared_ptr<Storage> arena, size_t offset,
                                   std::span<const int64_t> byte_strides,
                                   std::shared_ptr<const TensorHandleFactory> factory) {
  auto state = std::make_shared<State>(std::move(type), byte_strides, true, std::move(factory));
  INTARSIA_REQUIRE(arena, "the arena of a planned handle must not be null");
  INTARSIA_REQUIRE(offset <= arena->size() && state->byte_extent <= arena->size() - offset,
                   "{} at offset {} is out of bounds for an arena of {} bytes", to_string(state->type), offset,
                   arena->size());
  state->bind(HandleKind::planned, std::move(arena), nullptr, offset);
  return TensorHandle(std::move(state));
}

void TensorHandle::allocate() {
  if (kind() != HandleKind::empty) {
    fail(ErrorCode::invalid_state, "cannot allocate {}: the handle {}", to_string(type()),
         kind() == HandleKind::owning ? "has already allocated" : "refers to memory that it does not own");
  }
  std::shared_ptr<Storage> block = (factory() ? factory() : make_host_factory())->allocate(byte_extent());
  if (!block || block->size() < byte_extent()) {
    fail(ErrorCode::backend, "factory \"{}\" did not allocate the requested {} bytes", factory()->id(), byte_extent());
  }
  state().bind(HandleKind::owning, std::move(block), nullptr, 0);
}

std::byte* TensorHandle::host_address() const {
  return state().writable ? const_cast<std::byte*>(ConstTensorHandle::host_address()) : nullptr;
}

std::optional<ExternalMemory> TensorHandle::exported(MemorySource source) const {
  std::optional<ExternalMemory> memory = ConstTensorHandle::exported(source);
  if (memory) memory->read_only = !state().writable;
  return memory;
}

Mapping TensorHandle::map(Access access, bool blocking) const { return {*this, access, blocking}; }

TensorHandle TensorHandle::sub_tensor(Shape shape, std::span<const int64_t> origin) const {
  return TensorHandle(ConstTensorHandle::sub_tensor(std::move(shape), origin).state_);
}

TensorHandle TensorHandle::parent() const { return TensorHandle(state().parent); }

void TensorHandle::import(const ExternalMemory& memory) { state().import(memory, true); }

ImportRefusal TensorHandle::import_refusal(const ExternalMemory& memory) const {
  return state().import_refusal(memory, true);
}

void TensorHandle::rebind(const TensorType& type, void* data, size_t size) { state().rebind(type, data, size, true); }

}  // namespace intarsia
