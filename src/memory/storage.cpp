#include "intarsia/storage.h"

#include <utility>

#include "base/error.h"

namespace intarsia {
namespace {

class HostStorage final : public Storage {
 public:
  HostStorage(void* data, size_t size, std::shared_ptr<void> owner)
      : Storage(size, static_cast<std::byte*>(data)), owner_(std::move(owner)) {}

 private:
  std::shared_ptr<void> owner_;
};

}  // namespace

std::shared_ptr<Storage> Storage::host(void* data, size_t size, std::shared_ptr<void> owner) {
  INTARSIA_REQUIRE(data || size == 0, "host storage: {} bytes at a null address", size);
  return std::make_shared<HostStorage>(data, size, std::move(owner));
}

std::byte* Storage::map(size_t offset, size_t /*size*/, Access /*access*/, bool /*blocking*/) {
  if (!host_address_) fail(ErrorCode::unsupported, "this kind of memory cannot be mapped for the CPU");
  return host_address_ + offset;
}

std::optional<ExternalMemory> Storage::exported(MemorySource source) const {
  if (source != MemorySource::host || !host_address_) return std::nullopt;
  return ExternalMemory::host(host_address_, size_);
}

}  // namespace intarsia
