#include "allocation_counter.h"

#include <malloc.h>

#include <algorithm>
#include <cstddef>
#include <cstdlib>
#include <new>

namespace {

using intarsia::test::allocated_bytes;
using intarsia::test::allocation_count;
using intarsia::test::FailingAllocation;

void* allocate_counted(size_t size, size_t alignment) noexcept {
  void* data = nullptr;
  if (allocation_count++ == FailingAllocation::failing_index || posix_memalign(&data, alignment, size) != 0) {
    return nullptr;
  }
  allocated_bytes += static_cast<int64_t>(malloc_usable_size(data));
  return data;
}

void* throw_if_null(void* data) { return data ? data : throw std::bad_alloc(); }

void free_counted(void* data) noexcept {
  allocated_bytes -= static_cast<int64_t>(malloc_usable_size(data));
  std::free(data);
}

constexpr size_t default_alignment = alignof(std::max_align_t);

size_t get_effective_alignment(std::align_val_t alignment) {
  return std::max(static_cast<size_t>(alignment), default_alignment);
}

}  // namespace

void* operator new(size_t size) { return throw_if_null(allocate_counted(size, default_alignment)); }
void* operator new(size_t size, const std::nothrow_t& /*tag*/) noexcept {
  return allocate_counted(size, default_alignment);
}
void* operator new(size_t size, std::align_val_t alignment) {
  return throw_if_null(allocate_counted(size, get_effective_alignment(alignment)));
}
void* operator new(size_t size, std::align_val_t alignment, const std::nothrow_t& /*tag*/) noexcept {
  return allocate_counted(size, get_effective_alignment(alignment));
}
void operator delete(void* data) noexcept { free_counted(data); }
void operator delete(void* data, size_t /*size*/) noexcept { free_counted(data); }
void operator delete(void* data, std::align_val_t /*alignment*/) noexcept { free_counted(data); }
void operator delete(void* data, size_t /*size*/, std::align_val_t /*alignment*/) noexcept { free_counted(data); }
