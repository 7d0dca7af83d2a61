#include "runtime/execute/host_arena.h"

#include "base/aligned_buffer.h"
#include "base/error.h"
#include "runtime/execute/reserve_storage.h"

namespace intarsia::runtime {

HostArena::HostArena(std::span<std::byte> bytes) : size_(bytes.size()), is_caller_owned_(true) {
  INTARSIA_REQUIRE(reinterpret_cast<uintptr_t>(bytes.data()) % buffer_alignment == 0,
                   "the arena's address must be a multiple of {} bytes", buffer_alignment);
  storage_ = Storage::host(bytes.data(), bytes.size());
}

void HostArena::reserve(const TensorHandleFactory& factory, size_t bytes) {
  if (bytes <= size()) return;
  if (is_caller_owned_) {
    fail(ErrorCode::resource_exhausted, "the arena has {} bytes, but these input shapes require {} bytes", size(),
         bytes);
  }
  size_ = 0;
  reserve_storage(storage_, factory, bytes);
  size_ = storage_->size();
}

}  // namespace intarsia::runtime
