#include "base/temporary_buffer.h"

#include <sys/mman.h>

#include "base/aligned_buffer.h"
#include "base/error.h"

namespace intarsia {

std::shared_ptr<std::byte> allocate_temporary_buffer(size_t size) {
  constexpr size_t min_mmap_bytes = 32 << 10;
  if (size < min_mmap_bytes) {
    const auto buffer = std::make_shared<AlignedBuffer>(size);
    return {buffer, buffer->data()};
  }
  void* pages = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
  if (pages == MAP_FAILED) fail(ErrorCode::resource_exhausted, "cannot allocate {} bytes", size);
  return {static_cast<std::byte*>(pages), [size](std::byte* address) { munmap(address, size); }};
}

}  // namespace intarsia
