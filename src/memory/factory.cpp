#include <bit>

#include "base/aligned_buffer.h"
#include "base/error.h"
#include "intarsia/tensor_handle_factory.h"
#include "memory/file_storage.h"
#include "memory/handle_state.h"

namespace intarsia {
namespace {

class HostFactory final : public TensorHandleFactory {
 public:
  HostFactory(std::string id, std::shared_ptr<Allocator> allocator)
      : TensorHandleFactory(std::move(id), host_traits), allocator_(std::move(allocator)) {}

  std::shared_ptr<Storage> allocate(size_t size) const override {
    if (!allocator_ || size == 0) {
      const auto buffer = std::make_shared<AlignedBuffer>(size);
      return Storage::host(buffer->data(), size, buffer);
    }
    void* data = allocator_->allocate(size, buffer_alignment);
    if (!data) fail(ErrorCode::resource_exhausted, "the allocator of \"{}\" failed to allocate {} bytes", id(), size);
    std::shared_ptr<void> owner(
        data, [allocator = allocator_, size](void* block) { allocator->deallocate(block, size, buffer_alignment); });
    INTARSIA_REQUIRE(reinterpret_cast<uintptr_t>(data) % buffer_alignment == 0,
                     "the allocator of \"{}\" returned memory that is not aligned to {} bytes", id(), buffer_alignment);
    return Storage::host(data, size, std::move(owner));
  }

 private:
  std::shared_ptr<Allocator> allocator_;
};

}  // namespace

TensorHandleFactory::TensorHandleFactory(std::string id, MemoryTraits traits) : id_(std::move(id)), traits_(traits) {
  INTARSIA_REQUIRE(!id_.empty(), "the id of a tensor handle factory must not be empty");
  INTARSIA_REQUIRE(std::has_single_bit(traits.alignment) && std::has_single_bit(traits.import_alignment),
                   "factory \"{}\": alignment={} and import_alignment={} must be powers of two", id_, traits.alignment,
                   traits.import_alignment);
}

std::shared_ptr<Storage> TensorHandleFactory::import(const ExternalMemory& memory) const {
  if (memory.source == MemorySource::device) {
    fail(ErrorCode::unsupported, "factory \"{}\" does not import device buffers", id_);
  }
  return import_for_cpu(memory);
}

std::shared_ptr<Storage> import_for_cpu(const ExternalMemory& memory) {
  return memory.source == MemorySource::file_descriptor ? import_file(memory) : nullptr;
}

std::shared_ptr<const TensorHandleFactory> make_host_factory(std::shared_ptr<Allocator> allocator, std::string id) {
  return std::make_shared<HostFactory>(std::move(id), std::move(allocator));
}

}  // namespace intarsia
