#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>

#include "intarsia/storage.h"
#include "intarsia/types.h"

namespace intarsia {

class Mapping;
class TensorHandle;
class TensorHandleFactory;

/// The origin of a handle's memory.
enum class HandleKind : uint8_t {
  empty,       ///< No memory yet: the handle may allocate or import.
  owning,      ///< Allocated by the handle.
  borrowed,    ///< The caller's memory, borrowed or imported.
  planned,     ///< Part of an arena, which the handle keeps alive.
  sub_tensor,  ///< Part of the parent's current memory.
};

/// The reason why a handle rejects an import.
enum class ImportRefusal : uint8_t { none, has_memory, source, no_memory, too_small, misaligned, read_only };

/// Read access to a tensor: a static type, byte strides, and memory of any kind.
///
/// Like a shared pointer, a handle is cheap to copy and its copies refer to one tensor; `clone` copies the values.
/// Concurrent reads are safe. Allocating, importing and rebinding require exclusive access. Every failure throws Error
/// and leaves the handle unchanged.
class INTARSIA_API ConstTensorHandle {
 public:
  /// A null handle. It may be assigned to and tested; any other use is an error.
  ConstTensorHandle() = default;
  /// An empty handle, with read-only access to the memory that it imports. `factory` is null for host memory.
  explicit ConstTensorHandle(TensorType type, std::shared_ptr<const TensorHandleFactory> factory = nullptr);

  /// Borrows `size` bytes at `data`, which may be unaligned and must stay valid while in use. `byte_strides` is empty
  /// for row-major data, or has a non-negative multiple of the element size for each axis.
  static ConstTensorHandle borrow(TensorType type, const void* data, size_t size,
                                  std::span<const int64_t> byte_strides = {});
  template <typename T>
  static ConstTensorHandle borrow(Shape shape, std::span<T> values) {
    return borrow({data_type_of<T>(), std::move(shape)}, values.data(), values.size_bytes());
  }

  explicit operator bool() const { return state_ != nullptr; }
  /// Whether two handles refer to one tensor.
  bool operator==(const ConstTensorHandle&) const = default;

  HandleKind kind() const;
  bool has_memory() const;
  const TensorType& type() const;
  DataType dtype() const { return type().dtype; }
  const Shape& shape() const { return type().shape; }
  std::span<const int64_t> byte_strides() const;
  /// The total size of the elements, excluding padding.
  size_t byte_size() const;
  /// The distance from the start of the first element to the end of the last.
  size_t byte_extent() const;
  /// Whether the elements are contiguous and row-major.
  bool is_dense() const;

  /// Null for default host memory.
  const std::shared_ptr<const TensorHandleFactory>& factory() const;
  /// The block that holds the tensor, and the tensor's byte offset in it. Null for a caller's host memory.
  const std::shared_ptr<Storage>& storage() const;
  size_t storage_offset() const;
  /// The first element, if the CPU may use it without mapping; otherwise null.
  const std::byte* host_address() const;
  /// Exports the tensor's memory for import by another factory, or nullopt if it is not of kind `source`.
  std::optional<ExternalMemory> exported(MemorySource source) const;

  /// The elements, or the bytes, of a dense tensor in host memory. Use `map` otherwise. T must be the element type.
  template <typename T>
  std::span<const T> values() const {
    return {reinterpret_cast<const T*>(dense_address(data_type_of<T>(), Access::read)), byte_size() / sizeof(T)};
  }
  std::span<const std::byte> bytes() const { return {dense_address(std::nullopt, Access::read), byte_size()}; }

  /// Maps the tensor for reading, without allocating. Throws if the handle has no memory.
  Mapping map(bool blocking = true) const;

  /// Copies the elements out in row-major order. `target` must hold exactly `byte_size()` bytes.
  void copy_to(std::span<std::byte> target) const;
  /// A dense copy in newly allocated host memory.
  TensorHandle clone() const;

  /// A view of the region of size `shape` at index `origin`. It has its parent's strides and keeps the parent alive.
  ConstTensorHandle sub_tensor(Shape shape, std::span<const int64_t> origin) const;
  /// A null handle unless this is a sub-tensor.
  ConstTensorHandle parent() const;

  /// Binds the handle to `memory`, replacing any earlier import. Throws, with the reason, if the source, size or
  /// alignment does not meet the factory's requirements. Never allocates for host memory.
  void import(const ExternalMemory& memory);
  /// The reason why `import` would reject `memory`. Does not throw or allocate.
  ImportRefusal import_refusal(const ExternalMemory& memory) const;
  /// Unbinds borrowed or imported memory, if any.
  void unimport();
  /// Binds an empty or borrowed host handle to row-major data of any type, as `borrow` would. Allocates only when the
  /// rank exceeds all previous ones, so one handle can be reused for every run.
  void rebind(const TensorType& type, const void* data, size_t size);

 protected:
  struct State;
  explicit ConstTensorHandle(std::shared_ptr<State> state) : state_(std::move(state)) {}
  State& state() const;
  std::byte* dense_address(std::optional<DataType> dtype, Access access) const;

  std::shared_ptr<State> state_;

  friend class Mapping;
  friend class TensorHandle;
};

/// Read and write access to a tensor. It converts to a ConstTensorHandle, but not the reverse.
class INTARSIA_API TensorHandle : public ConstTensorHandle {
 public:
  TensorHandle() = default;
  /// An empty handle: allocate or import next.
  explicit TensorHandle(TensorType type, std::shared_ptr<const TensorHandleFactory> factory = nullptr);

  /// A handle that owns newly allocated memory. The values are unspecified.
  static TensorHandle owning(TensorType type, std::shared_ptr<const TensorHandleFactory> factory = nullptr);
  static TensorHandle borrow(TensorType type, void* data, size_t size, std::span<const int64_t> byte_strides = {});
  template <typename T>
  static TensorHandle borrow(Shape shape, std::span<T> values) {
    return borrow({data_type_of<T>(), std::move(shape)}, values.data(), values.size_bytes());
  }
  /// A tensor at `offset` in an arena that `factory` allocated.
  static TensorHandle planned(TensorType type, std::shared_ptr<Storage> arena, size_t offset,
                              std::span<const int64_t> byte_strides = {},
                              std::shared_ptr<const TensorHandleFactory> factory = nullptr);

  /// Allocates memory from the factory. Throws unless the handle is empty.
  void allocate();

  // NOLINTBEGIN(bugprone-derived-method-shadowing-base-method): the writable counterparts of the base's methods.
  std::byte* host_address() const;
  std::optional<ExternalMemory> exported(MemorySource source) const;

  template <typename T>
  std::span<T> values() const {
    return {reinterpret_cast<T*>(dense_address(data_type_of<T>(), Access::write)), byte_size() / sizeof(T)};
  }
  std::span<std::byte> bytes() const { return {dense_address(std::nullopt, Access::write), byte_size()}; }

  using ConstTensorHandle::map;
  Mapping map(Access access, bool blocking = true) const;

  /// Copies row-major elements from `source`, which must have exactly `byte_size()` bytes.
  void copy_from(std::span<const std::byte> source) const;
  /// Copies from a tensor of the same dtype and shape, in any kind of memory. Does not allocate if both are dense. The
  /// two may overlap.
  void copy_from(const ConstTensorHandle& source) const;

  TensorHandle sub_tensor(Shape shape, std::span<const int64_t> origin) const;
  TensorHandle parent() const;

  void import(const ExternalMemory& memory);
  ImportRefusal import_refusal(const ExternalMemory& memory) const;
  void rebind(const TensorType& type, void* data, size_t size);
  // NOLINTEND(bugprone-derived-method-shadowing-base-method)

 private:
  explicit TensorHandle(std::shared_ptr<State> state) : ConstTensorHandle(std::move(state)) {}
};

/// Scoped CPU access to a tensor, from `map` until `unmap` or destruction. Keeps the handle and the mapped memory
/// alive.
class INTARSIA_API Mapping {
 public:
  Mapping() = default;
  Mapping(Mapping&& other) noexcept;
  Mapping& operator=(Mapping&& other) noexcept;
  ~Mapping() { unmap(); }

  const ConstTensorHandle& handle() const { return handle_; }
  bool is_mapped() const { return mapped_; }
  /// Maps the handle's current memory again. Does nothing if already mapped.
  void map(bool blocking = true);
  /// Does nothing unless it is mapped.
  void unmap() noexcept;

  /// The range from the first element to the last, with the handle's strides. These wait for a non-blocking mapping,
  /// and throw after `unmap`. T must be the element type, and writing requires a writable mapping.
  std::span<const std::byte> bytes() const { return checked(std::nullopt, Access::read); }
  std::span<std::byte> writable_bytes() const { return checked(std::nullopt, Access::write); }
  template <typename T>
  std::span<const T> values() const {
    return typed<const T>(Access::read);
  }
  template <typename T>
  std::span<T> writable_values() const {
    return typed<T>(Access::write);
  }

 private:
  friend class ConstTensorHandle;
  friend class TensorHandle;
  Mapping(ConstTensorHandle handle, Access access, bool blocking);

  std::span<std::byte> checked(std::optional<DataType> dtype, Access access) const;
  template <typename T>
  std::span<T> typed(Access access) const {
    const std::span<std::byte> all = checked(data_type_of<T>(), access);
    return {reinterpret_cast<T*>(all.data()), all.size() / sizeof(T)};
  }

  ConstTensorHandle handle_;
  std::shared_ptr<Storage> storage_;
  std::span<std::byte> bytes_;
  Access access_ = Access::read;
  bool mapped_ = false;
  mutable bool pending_ = false;
};

}  // namespace intarsia
