#pragma once

#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "intarsia/tensor_handle.h"

namespace intarsia {

/// The capabilities of a factory's memory.
struct MemoryTraits {
  size_t alignment = 64;        ///< Of each allocation, and of each block in an arena. A power of two.
  size_t import_alignment = 1;  ///< Of each import, in addition to the element size. A power of two.
  MemorySource import_sources = MemorySource::none;
  MemorySource export_sources = MemorySource::none;
};

/// Creates handles in one kind of memory. Owned by a shared pointer, and called from any thread.
class INTARSIA_API TensorHandleFactory : public std::enable_shared_from_this<TensorHandleFactory> {
 public:
  virtual ~TensorHandleFactory() = default;

  const std::string& id() const { return id_; }
  const MemoryTraits& traits() const { return traits_; }

  /// An empty handle that allocates and imports through this factory, and keeps it alive.
  TensorHandle create_handle(TensorType type) const { return TensorHandle(std::move(type), shared_from_this()); }

  /// Memory for one tensor or a whole arena, at `traits().alignment`. Throws if the allocation fails.
  virtual std::shared_ptr<Storage> allocate(size_t size) const = 0;

  /// Wraps `memory`, whose source is in `traits().import_sources` and whose size and alignment are validated, or
  /// throws. Null means that host memory is used directly. The default does that, and maps a file descriptor for the
  /// CPU.
  virtual std::shared_ptr<Storage> import(const ExternalMemory& memory) const;

 protected:
  /// Throws if the id is empty or an alignment is not a power of two.
  TensorHandleFactory(std::string id, MemoryTraits traits);

 private:
  std::string id_;
  MemoryTraits traits_;
};

/// A user-defined allocator of host memory. Called from any thread.
class INTARSIA_API Allocator {
 public:
  virtual ~Allocator() = default;
  /// Returns null if the allocation fails.
  virtual void* allocate(size_t size, size_t alignment) = 0;
  virtual void deallocate(void* data, size_t size, size_t alignment) noexcept = 0;
};

inline constexpr std::string_view host_factory_id = "host";

/// A factory of host memory, from `allocator` or else the heap. It imports host memory and file descriptors, and
/// exports host memory. Its allocations keep `allocator` alive.
INTARSIA_API std::shared_ptr<const TensorHandleFactory> make_host_factory(
    std::shared_ptr<Allocator> allocator = nullptr, std::string id = std::string(host_factory_id));

/// Holds the resource behind a factory's memory, such as a pool or a device context, while any request needs it.
/// Reference-counted and thread-safe: the first `acquire` obtains the resource and the last `release` frees it.
class INTARSIA_API MemoryManager {
 public:
  virtual ~MemoryManager() = default;

  /// The count is unchanged if this throws.
  void acquire();
  /// Does nothing unless it is acquired.
  void release() noexcept;
  bool is_acquired() const;

 private:
  virtual void on_acquire() = 0;
  virtual void on_release() noexcept = 0;

  mutable std::mutex mutex_;
  size_t holders_ = 0;
};

/// The factories and memory managers of a set of backends. Populate it on one thread; afterwards any thread may use it.
/// Adding a null or a duplicate is an error. Lookups do not modify it, and return null on a miss.
class INTARSIA_API TensorHandleFactoryRegistry {
 public:
  using FactoryPtr = std::shared_ptr<const TensorHandleFactory>;

  void add_factory(FactoryPtr factory);
  FactoryPtr find(std::string_view id) const;
  /// The factory, only if it imports all of `sources`.
  FactoryPtr find(std::string_view id, MemorySource sources) const;
  std::span<const FactoryPtr> factories() const { return factories_; }

  /// Declares that a backend that accepts handles of the factory `copy_id`, filled by copying, also accepts imported
  /// handles of the factory `import_id`. Both must be registered, and they may be the same.
  void pair_copy_and_import(std::string_view copy_id, std::string_view import_id);
  FactoryPtr import_factory_for(std::string_view copy_id) const;
  FactoryPtr copy_factory_for(std::string_view import_id) const;

  /// A manager may be in several registries.
  void add_manager(std::shared_ptr<MemoryManager> manager);
  std::span<const std::shared_ptr<MemoryManager>> managers() const { return managers_; }

  /// Acquires every manager. If one throws, those before it are released again.
  void acquire_memory() const;
  /// Releases every manager, in reverse order.
  void release_memory() const noexcept;

 private:
  std::vector<FactoryPtr> factories_;
  std::vector<std::pair<FactoryPtr, FactoryPtr>> copy_import_pairs_;
  std::vector<std::shared_ptr<MemoryManager>> managers_;
};

}  // namespace intarsia
