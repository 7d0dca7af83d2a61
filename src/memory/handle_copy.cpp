#include <cstring>
#include <functional>

#include "base/aligned_buffer.h"
#include "base/error.h"
#include "base/strided_copy.h"
#include "intarsia/tensor_handle.h"

namespace intarsia {
namespace {

std::span<const int64_t> get_byte_strides(const ConstTensorHandle* handle) {
  return handle ? handle->byte_strides() : std::span<const int64_t>();
}

/// `from` and `to` are null for contiguous row-major data. `source` and `target` may overlap.
void copy_tensor_bytes(const TensorType& type, std::span<const std::byte> source, const ConstTensorHandle* from,
                       std::span<std::byte> target, const ConstTensorHandle* to) {
  if (source.empty()) return;
  const bool is_strided = (from && !from->is_dense()) || (to && !to->is_dense());
  AlignedBuffer snapshot;
  const std::less<const std::byte*> is_before;
  if (is_strided && is_before(source.data(), target.data() + target.size()) &&
      is_before(target.data(), source.data() + source.size())) {
    snapshot = AlignedBuffer(source.size());
    std::memcpy(snapshot.data(), source.data(), source.size());
    source = {snapshot.data(), source.size()};
  }
  copy_strided_tensor(type.shape, size_of(type.dtype), source.data(), get_byte_strides(from), target.data(),
                      get_byte_strides(to));
}

}  // namespace

void ConstTensorHandle::copy_to(std::span<std::byte> target) const {
  INTARSIA_REQUIRE(target.size() == byte_size(), "cannot copy {} ({} bytes) into a buffer of {} bytes",
                   to_string(type()), byte_size(), target.size());
  copy_tensor_bytes(type(), map().bytes(), this, target, nullptr);
}

TensorHandle ConstTensorHandle::clone() const {
  TensorHandle copy = TensorHandle::owning(type());
  copy_to(copy.bytes());
  return copy;
}

void TensorHandle::copy_from(std::span<const std::byte> source) const {
  INTARSIA_REQUIRE(source.size() == byte_size(), "cannot copy {} bytes into {} ({} bytes)", source.size(),
                   to_string(type()), byte_size());
  copy_tensor_bytes(type(), source, nullptr, map(Access::write).writable_bytes(), this);
}

void TensorHandle::copy_from(const ConstTensorHandle& source) const {
  INTARSIA_REQUIRE(source.dtype() == dtype() && source.shape() == shape(), "cannot copy {} into {}",
                   to_string(source.type()), to_string(type()));
  if (!host_address() && storage() && storage() == source.storage()) {
    // A device may not allow overlapping mappings of one block.
    copy_from(source.clone().bytes());
    return;
  }
  copy_tensor_bytes(type(), source.map().bytes(), &source, map(Access::write).writable_bytes(), this);
}

}  // namespace intarsia
