#include "output_pool.h"

#include <algorithm>
#include <bit>
#include <cstdlib>

namespace intarsia::python {
namespace {

constexpr size_t output_alignment = 64;
constexpr size_t min_cached_bytes = 16 << 10;
constexpr size_t max_cached_bytes = 32 << 20;

}  // namespace

struct OutputPool::Header {
  size_t capacity;
  std::weak_ptr<OutputPool> pool;  // Empty if the block's size is outside the cached range.

  void free() {
    this->~Header();
    std::free(this);
  }
};

OutputPool::~OutputPool() {
  for (Header* block : cached_blocks_) block->free();
}

OutputPool::Block OutputPool::acquire_block(size_t bytes) {
  const bool is_cacheable = bytes >= min_cached_bytes && bytes <= max_cached_bytes;
  if (is_cacheable) {
    // Round up to four size classes per power of two, so that a slowly growing output, such as a KV cache, still fits.
    bytes = ((bytes - 1) | (std::bit_floor(bytes) / 4 - 1)) + 1;
    const std::lock_guard lock(mutex_);
    const auto found = std::ranges::find(cached_blocks_, bytes, &Header::capacity);
    if (found != cached_blocks_.end()) {
      Block block(*found);
      cached_blocks_.erase(found);
      return block;
    }
  }
  // malloc with manual alignment is 3x faster than aligned_alloc.
  void* memory = std::malloc(sizeof(Header) + output_alignment + bytes);
  return Block(memory ? new (memory) Header{bytes, is_cacheable ? weak_from_this() : std::weak_ptr<OutputPool>()}
                      : nullptr);
}

void* OutputPool::get_block_data(const Block& block) {
  void* data = static_cast<Header*>(block.get()) + 1;
  size_t available_bytes = output_alignment;
  return std::align(output_alignment, 0, data, available_bytes);
}

void OutputPool::cache_block(Header* block) {
  const std::lock_guard lock(mutex_);
  if (cached_blocks_.size() == max_cached_blocks_) {
    cached_blocks_.front()->free();
    cached_blocks_.erase(cached_blocks_.begin());
  }
  cached_blocks_.push_back(block);
}

void OutputPool::BlockDeleter::operator()(void* block) const noexcept {
  auto* header = static_cast<Header*>(block);
  const std::shared_ptr<OutputPool> pool = header->pool.lock();
  pool ? pool->cache_block(header) : header->free();
}

}  // namespace intarsia::python
