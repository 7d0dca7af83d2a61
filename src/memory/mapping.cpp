#include <utility>

#include "base/error.h"
#include "memory/handle_state.h"

namespace intarsia {

Mapping::Mapping(ConstTensorHandle handle, Access access, bool blocking) : handle_(std::move(handle)), access_(access) {
  map(blocking);
}

Mapping::Mapping(Mapping&& other) noexcept { *this = std::move(other); }

Mapping& Mapping::operator=(Mapping&& other) noexcept {
  if (this == &other) return *this;
  unmap();
  handle_ = std::move(other.handle_);
  storage_ = std::move(other.storage_);
  bytes_ = other.bytes_;
  access_ = other.access_;
  mapped_ = std::exchange(other.mapped_, false);
  pending_ = std::exchange(other.pending_, false);
  return *this;
}

void Mapping::map(bool blocking) {
  if (mapped_) return;
  handle_.state().require_access(access_);
  const size_t extent = handle_.byte_extent();
  auto* data = const_cast<std::byte*>(handle_.host_address());
  if (!data && extent > 0) {
    data = handle_.storage()->map(handle_.storage_offset(), extent, access_, blocking);
    pending_ = !blocking;
  }
  storage_ = handle_.storage();
  bytes_ = {data, extent};
  mapped_ = true;
}

void Mapping::unmap() noexcept {
  if (!mapped_) return;
  if (storage_ && !storage_->host_address() && !bytes_.empty()) storage_->unmap(bytes_.data(), access_);
  storage_ = nullptr;
  mapped_ = false;
  pending_ = false;
}

std::span<std::byte> Mapping::checked(std::optional<DataType> dtype, Access access) const {
  if (!mapped_) fail(ErrorCode::invalid_state, "the mapping is not mapped");
  INTARSIA_REQUIRE(access == Access::read || access_ != Access::read, "{} is mapped for reading only",
                   to_string(handle_.type()));
  handle_.state().require_typed_access(dtype, bytes_.data());
  if (pending_) {
    storage_->wait();
    pending_ = false;
  }
  return bytes_;
}

}  // namespace intarsia
