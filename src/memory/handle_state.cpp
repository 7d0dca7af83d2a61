#include "memory/handle_state.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "base/checked_math.h"
#include "base/error.h"
#include "base/strided_copy.h"

namespace intarsia {
namespace {

size_t get_static_byte_size(const TensorType& type) {
  INTARSIA_REQUIRE(type.is_static(), "a tensor handle requires a static shape, got {}", to_string(type));
  return type.byte_size();
}

std::string_view describe_kind(HandleKind kind) {
  switch (kind) {
    case HandleKind::owning: return "owns its memory";
    case HandleKind::planned: return "is part of an arena";
    default: return "is a sub-tensor";
  }
}

std::string_view describe_source(MemorySource source) {
  switch (source) {
    case MemorySource::host: return "host memory";
    case MemorySource::file_descriptor: return "file descriptors";
    case MemorySource::device: return "device buffers";
    default: return "memory that does not have exactly one source";
  }
}

size_t get_misalignment(const ExternalMemory& memory, size_t alignment) {
  const uintptr_t base = memory.source == MemorySource::host ? reinterpret_cast<uintptr_t>(memory.address) : 0;
  return (base + memory.offset) & (alignment - 1);
}

}  // namespace

ConstTensorHandle::State::State(TensorType tensor_type, std::span<const int64_t> strides, bool is_writable,
                                std::shared_ptr<const TensorHandleFactory> handle_factory)
    : type(std::move(tensor_type)),
      byte_size(get_static_byte_size(type)),
      writable(is_writable),
      factory(std::move(handle_factory)) {
  set_dense_strides();
  if (strides.empty()) return;
  const auto element_size = static_cast<int64_t>(size_of(type.dtype));
  const auto is_valid = [&](int64_t stride) { return stride >= 0 && stride % element_size == 0; };
  INTARSIA_REQUIRE(strides.size() == type.shape.size() && std::all_of(strides.begin(), strides.end(), is_valid),
                   "{} requires one byte stride per axis, each a non-negative multiple of {}; got {}", to_string(type),
                   element_size, to_string(strides));
  int64_t extent = element_size;
  for (size_t axis = 0; axis < strides.size() && byte_size > 0; ++axis) {
    extent = checked_add(extent, checked_mul(strides[axis], type.shape[axis] - 1));
  }
  if (byte_size > 0) {
    byte_extent = extent;
    dense = is_row_major(type.shape, strides, element_size);
  }
  byte_strides.assign(strides.begin(), strides.end());
}

void ConstTensorHandle::State::set_dense_strides() {
  byte_strides.resize(type.shape.size());
  size_t stride = byte_size == 0 ? 0 : size_of(type.dtype);
  for (size_t axis = type.shape.size(); axis-- > 0; stride *= type.shape[axis]) byte_strides[axis] = stride;
  byte_extent = byte_size;
  dense = true;
}

void ConstTensorHandle::State::require_access(Access access) const {
  if (root().kind == HandleKind::empty) {
    fail(ErrorCode::invalid_state, "the handle of {} has no memory; allocate or import first", to_string(type));
  }
  INTARSIA_REQUIRE(access == Access::read || writable, "the handle of {} is read-only", to_string(type));
}

void ConstTensorHandle::State::require_typed_access(std::optional<DataType> dtype, const std::byte* data) const {
  if (!dtype) return;
  INTARSIA_REQUIRE(*dtype == type.dtype, "cannot access {} as {}; use its own element type, or bytes", to_string(type),
                   name_of(*dtype));
  INTARSIA_REQUIRE(reinterpret_cast<uintptr_t>(data) % size_of(*dtype) == 0,
                   "{} is not aligned to its element size; access it as bytes, or clone it", to_string(type));
}

void ConstTensorHandle::State::require_buffer(const TensorType& type, size_t extent, const void* data, size_t size) {
  INTARSIA_REQUIRE(size >= extent, "{} needs {} bytes, but the buffer has {}", to_string(type), extent, size);
  INTARSIA_REQUIRE(data || extent == 0, "the buffer for {} is null", to_string(type));
}

void ConstTensorHandle::State::bind(HandleKind new_kind, std::shared_ptr<Storage> new_storage, void* new_address,
                                    size_t new_offset) {
  kind = new_kind;
  storage = std::move(new_storage);
  address = storage ? storage->host_address() : static_cast<std::byte*>(new_address);
  offset = new_offset;
}

ImportRefusal ConstTensorHandle::State::import_refusal(const ExternalMemory& memory, bool for_writing) const {
  if (kind != HandleKind::empty && kind != HandleKind::borrowed) return ImportRefusal::has_memory;
  if (writable && (memory.read_only || !for_writing)) return ImportRefusal::read_only;
  if (!std::has_single_bit(static_cast<uint32_t>(memory.source)) || !includes(traits().import_sources, memory.source)) {
    return ImportRefusal::source;
  }
  const bool is_file = memory.source == MemorySource::file_descriptor;
  if (is_file ? memory.descriptor < 0 : !memory.address && byte_extent > 0) return ImportRefusal::no_memory;
  if (memory.size < byte_extent) return ImportRefusal::too_small;
  const size_t alignment = std::max(traits().import_alignment, size_of(type.dtype));
  return get_misalignment(memory, alignment) != 0 ? ImportRefusal::misaligned : ImportRefusal::none;
}

void ConstTensorHandle::State::import(const ExternalMemory& memory, bool for_writing) {
  const auto reject = [&](ErrorCode code, std::string_view reason) {
    fail(code, "cannot import memory for {}: {}", to_string(type), reason);
  };
  constexpr ErrorCode invalid = ErrorCode::invalid_argument;
  const size_t alignment = std::max(traits().import_alignment, size_of(type.dtype));
  switch (import_refusal(memory, for_writing)) {
    case ImportRefusal::none: break;
    case ImportRefusal::has_memory:
      return reject(ErrorCode::invalid_state, std::format("the handle {}; use an empty handle", describe_kind(kind)));
    case ImportRefusal::read_only:
      return reject(invalid, "the memory is read-only and the handle is writable; use a new ConstTensorHandle");
    case ImportRefusal::source:
      return reject(invalid, std::format("factory \"{}\" does not import {}", factory ? factory->id() : host_factory_id,
                                         describe_source(memory.source)));
    case ImportRefusal::no_memory: return reject(invalid, "the address is null, or the descriptor is negative");
    case ImportRefusal::too_small:
      return reject(invalid, std::format("the tensor needs {} bytes, got {}", byte_extent, memory.size));
    case ImportRefusal::misaligned:
      return reject(invalid, std::format("the memory must be aligned to {} bytes, but is misaligned by {}", alignment,
                                         get_misalignment(memory, alignment)));
  }
  ExternalMemory imported = memory;
  imported.size = byte_extent;
  imported.read_only = !writable;
  if (imported.source == MemorySource::host) {
    imported.address = static_cast<std::byte*>(imported.address) + std::exchange(imported.offset, 0);
  }
  bind(HandleKind::borrowed, factory ? factory->import(imported) : import_for_cpu(imported), imported.address, 0);
}

void ConstTensorHandle::State::rebind(const TensorType& new_type, const void* data, size_t size, bool for_writing) {
  if (kind != HandleKind::empty && kind != HandleKind::borrowed) {
    fail(ErrorCode::invalid_state, "cannot rebind {}: the handle {}", to_string(type), describe_kind(kind));
  }
  INTARSIA_REQUIRE(!factory, "cannot rebind a handle of factory \"{}\"; import instead", factory->id());
  INTARSIA_REQUIRE(for_writing || !writable, "cannot rebind a writable handle to read-only memory");
  const size_t new_size = get_static_byte_size(new_type);
  require_buffer(new_type, new_size, data, size);
  if (new_type.dtype != type.dtype || new_type.shape != type.shape || !dense) {
    if (has_sub_tensors) {
      fail(ErrorCode::invalid_state, "cannot rebind {} as {}: the handle has sub-tensors", to_string(type),
           to_string(new_type));
    }
    byte_strides.reserve(new_type.shape.size());
  }
  type = new_type;
  byte_size = new_size;
  set_dense_strides();
  bind(HandleKind::borrowed, nullptr, const_cast<void*>(data), 0);
}

}  // namespace intarsia
