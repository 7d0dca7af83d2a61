#pragma once

#include <atomic>

#include "base/aligned_buffer.h"
#include "intarsia/tensor_handle_factory.h"

namespace intarsia {

/// The traits of host memory, which also apply to a handle without a factory.
inline constexpr MemoryTraits host_traits{buffer_alignment, 1, MemorySource::host | MemorySource::file_descriptor,
                                          MemorySource::host};

/// Makes `memory` accessible to the CPU. Returns null for host memory, which needs no wrapper.
std::shared_ptr<Storage> import_for_cpu(const ExternalMemory& memory);

/// The tensor state that a handle and its copies share.
struct [[gnu::visibility("hidden")]] ConstTensorHandle::State {
  State(TensorType tensor_type, std::span<const int64_t> strides, bool is_writable,
        std::shared_ptr<const TensorHandleFactory> handle_factory = nullptr);

  /// The ancestor that holds the memory. Only its `kind`, `storage` and `address` are meaningful.
  const State& root() const { return parent ? parent->root() : *this; }
  /// The byte offset from the root's `storage` or `address`.
  size_t get_total_offset() const { return offset + (parent ? parent->get_total_offset() : 0); }
  const MemoryTraits& traits() const { return factory ? factory->traits() : host_traits; }

  /// Throw unless the handle permits `access`, and unless `data` can be accessed as `dtype`, respectively.
  void require_access(Access access) const;
  void require_typed_access(std::optional<DataType> dtype, const std::byte* data) const;
  /// Throws unless the `size` bytes at `data` can hold a tensor that spans `extent` bytes.
  static void require_buffer(const TensorType& type, size_t extent, const void* data, size_t size);

  void set_dense_strides();
  void bind(HandleKind new_kind, std::shared_ptr<Storage> new_storage, void* new_address, size_t new_offset);
  ImportRefusal import_refusal(const ExternalMemory& memory, bool for_writing) const;
  void import(const ExternalMemory& memory, bool for_writing);
  void rebind(const TensorType& new_type, const void* data, size_t size, bool for_writing);

  TensorType type;
  std::vector<int64_t> byte_strides;
  size_t byte_size = 0;
  size_t byte_extent = 0;
  bool dense = true;
  bool writable = false;
  std::shared_ptr<const TensorHandleFactory> factory;

  HandleKind kind = HandleKind::empty;
  std::shared_ptr<Storage> storage;
  std::byte* address = nullptr;  ///< The block's host address, if it is accessible without mapping.
  size_t offset = 0;             ///< Byte offset in the block, or in the parent.
  std::shared_ptr<State> parent;
  std::atomic<bool> has_sub_tensors{false};  ///< Sub-tensor offsets are valid only for this type and these strides.
};

}  // namespace intarsia
