#include "base/aligned_buffer.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>
#include <new>

#include "base/error.h"

#ifdef INTARSIA_SANITIZE
#include <sanitizer/asan_interface.h>
#endif

namespace intarsia {

// Aligned manually: glibc cannot serve an aligned request from a freed block of the same size, so short-lived buffers,
// such as a run's results, would keep consuming new pages.
AlignedBuffer::AlignedBuffer(size_t size) {
  size_t capacity = size + buffer_alignment;
  void* block = capacity > size ? ::operator new(capacity, std::nothrow) : nullptr;
  if (!block) fail(ErrorCode::resource_exhausted, "cannot allocate {} bytes", size);
  void* aligned = block;
  data_ = {static_cast<std::byte*>(std::align(buffer_alignment, size, aligned, capacity)), {size, block}};
#ifdef INTARSIA_SANITIZE
  __asan_poison_memory_region(block, size + buffer_alignment);
  __asan_unpoison_memory_region(aligned, size);
#endif
}

void AlignedBuffer::populate() const {
#ifdef MADV_POPULATE_WRITE
  constexpr size_t min_prefault_bytes = 64 << 10;
  if (size() < min_prefault_bytes) return;
  const size_t page_offset = reinterpret_cast<uintptr_t>(data()) % sysconf(_SC_PAGESIZE);
  madvise(data() - page_offset, size() + page_offset, MADV_POPULATE_WRITE);
#endif
}

void AlignedBuffer::Deleter::operator()(std::byte* /*data*/) const { ::operator delete(block); }

}  // namespace intarsia
