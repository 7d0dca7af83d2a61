#pragma once

#include <memory>
#include <mutex>
#include <vector>

namespace intarsia::python {

/// Allocates one model's output arrays. When an array is released, a large block is cached for a later run: `free`
/// would return its pages to the OS, and faulting them in again can take longer than computing the output.
class OutputPool : public std::enable_shared_from_this<OutputPool> {
 public:
  /// Frees a block or returns it to its pool. Safe on any thread, and after the pool is destroyed.
  struct BlockDeleter {
    void operator()(void* block) const noexcept;
  };
  using Block = std::unique_ptr<void, BlockDeleter>;

  explicit OutputPool(size_t max_cached_blocks) : max_cached_blocks_(max_cached_blocks) {
    cached_blocks_.reserve(max_cached_blocks);
  }
  ~OutputPool();

  /// Returns null if allocation fails.
  Block acquire_block(size_t bytes);
  /// Returns the block's data, aligned to 64 bytes.
  static void* get_block_data(const Block& block);

 private:
  struct Header;

  void cache_block(Header* block);

  size_t max_cached_blocks_;
  std::mutex mutex_;
  std::vector<Header*> cached_blocks_;  // Oldest first.
};

}  // namespace intarsia::python
