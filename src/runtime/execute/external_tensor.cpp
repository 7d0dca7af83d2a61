#include "runtime/execute/external_tensor.h"

#include <utility>

namespace intarsia::runtime {

std::byte* ExternalTensor::host_address() {
  if (storage->host_address()) return storage->host_address() + offset;
  if (!mapped) mapped = storage->map(offset, byte_extent, access, true);
  return mapped;
}

void ExternalTensor::unmap() noexcept {
  if (mapped) storage->unmap(std::exchange(mapped, nullptr), access);
}

}  // namespace intarsia::runtime
