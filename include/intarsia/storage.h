#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>

#include "intarsia/export.h"

namespace intarsia {

/// The kind of externally allocated memory. Values combine with `|` into a set.
enum class MemorySource : uint32_t {
  none = 0,
  host = 1,             ///< An address in this process.
  file_descriptor = 2,  ///< A dma-buf, a memfd, or any other file that can be mapped.
  device = 4,           ///< A backend-specific buffer, such as a `cl_mem`.
};

constexpr MemorySource operator|(MemorySource a, MemorySource b) {
  return static_cast<MemorySource>(static_cast<uint32_t>(a) | static_cast<uint32_t>(b));
}
/// The intersection of two sets.
constexpr MemorySource operator&(MemorySource a, MemorySource b) {
  return static_cast<MemorySource>(static_cast<uint32_t>(a) & static_cast<uint32_t>(b));
}
/// Whether `set` contains all of `sources`.
constexpr bool includes(MemorySource set, MemorySource sources) { return (set & sources) == sources; }

/// Describes `size` externally owned bytes. Intarsia never frees them or accesses memory outside them.
struct ExternalMemory {
  MemorySource source = MemorySource::none;
  void* address = nullptr;  ///< The first byte in host memory, or the device's buffer object.
  int descriptor = -1;
  size_t offset = 0;  ///< Of the first byte, within a file or a device's buffer.
  size_t size = 0;
  bool read_only = false;

  /// Must stay valid as long as a handle refers to it.
  static ExternalMemory host(void* data, size_t size) { return {MemorySource::host, data, -1, 0, size, false}; }
  static ExternalMemory host(const void* data, size_t size) {
    return {MemorySource::host, const_cast<void*>(data), -1, 0, size, true};
  }
  /// The descriptor is duplicated on import, so the caller may close it afterwards. The file must not shrink.
  static ExternalMemory file(int descriptor, size_t size, size_t offset = 0) {
    return {MemorySource::file_descriptor, nullptr, descriptor, offset, size, false};
  }
  static ExternalMemory device(void* buffer, size_t size, size_t offset = 0) {
    return {MemorySource::device, buffer, -1, offset, size, false};
  }
};

enum class Access : uint8_t { read = 1, write = 2, read_write = 3 };

/// A block of one kind of memory, created by a TensorHandleFactory and referenced by handles. Subclass it to add a kind
/// of memory; access it through TensorHandle and Mapping.
class INTARSIA_API Storage {
 public:
  /// Host memory that `owner`, if there is one, keeps alive.
  static std::shared_ptr<Storage> host(void* data, size_t size, std::shared_ptr<void> owner = nullptr);

  Storage(const Storage&) = delete;
  Storage& operator=(const Storage&) = delete;
  virtual ~Storage() = default;

  size_t size() const { return size_; }
  /// The first byte, if the CPU may use it at any time without mapping; otherwise null.
  std::byte* host_address() const { return host_address_; }

  /// Begins CPU access to a range and returns its address. Unless `blocking`, the data is ready only after `wait`.
  /// Bytes that are mapped for writing but not written keep their values.
  virtual std::byte* map(size_t offset, size_t size, Access access, bool blocking);
  virtual void wait() {}
  /// Ends the access that returned `address`.
  virtual void unmap(std::byte* /*address*/, Access /*access*/) noexcept {}

  /// Exports the whole block for import by another factory, or nullopt if it is not of kind `source`. The result is
  /// valid for the lifetime of this object.
  virtual std::optional<ExternalMemory> exported(MemorySource source) const;

 protected:
  Storage(size_t size, std::byte* host_address) : size_(size), host_address_(host_address) {}

 private:
  size_t size_;
  std::byte* host_address_;
};

}  // namespace intarsia
