#include "base/packed_weight_cache.h"

#include <unistd.h>

#include <array>
#include <cstring>

#include "base/aligned_buffer.h"
#include "base/atomic_file.h"
#include "base/checked_math.h"
#include "base/error.h"

// File format: a sequence of entries, each preceded by a header with its checksum and padded to `buffer_alignment`.
// Offsets are derived from the requested sizes, so nothing that is read from the file is trusted.
namespace intarsia {
namespace {

constexpr size_t entry_header_bytes = buffer_alignment;

size_t get_padded_size(size_t size) { return round_up(static_cast<int64_t>(size), buffer_alignment); }

PackedBytes allocate_and_fill(size_t size, FunctionRef<void(std::byte*)> fill) {
  auto buffer = std::make_shared<AlignedBuffer>(size);
  buffer->populate();
  fill(buffer->data());
  return {{buffer->data(), size}, std::move(buffer)};
}

}  // namespace

PackedWeightCache::PackedWeightCache(const std::string& directory, const Digest& key)
    : path_(std::format("{}/{}.weights", directory, key.to_hex())), key_(key), weight_key_(key) {
  INTARSIA_REQUIRE(!directory.contains('\0'), "cache_dir contains a null byte");
  if (access(path_.c_str(), R_OK) == 0) file_ = MappedFile::open(path_);
}

PackedBytes PackedWeightCache::get_or_pack_next(size_t size, FunctionRef<void(std::byte*)> fill) {
  weight_key_.add(size);
  const size_t start = offset_ + entry_header_bytes;
  if (file_ && start + size <= file_->bytes().size()) {
    const std::span<const std::byte> content = file_->bytes().subspan(start, size);
    const Digest checksum = Digest(weight_key_).add(content);
    if (std::memcmp(&checksum, file_->bytes().data() + offset_, sizeof(checksum)) == 0) {
      offset_ = start + get_padded_size(size);
      return entries_.emplace_back(Entry{checksum, {content, file_}}).content;
    }
  }
  PackedBytes packed = allocate_and_fill(size, fill);
  offset_ = start + get_padded_size(size);
  is_stale_ = true;
  return entries_.emplace_back(Entry{Digest(weight_key_).add(packed.bytes), std::move(packed)}).content;
}

void PackedWeightCache::save() const {
  if (!is_stale_) return;
  constexpr std::array<std::byte, buffer_alignment> zeros{};
  std::vector<std::span<const std::byte>> chunks;
  for (const Entry& entry : entries_) {
    for (const std::span<const std::byte> chunk : {std::as_bytes(std::span(&entry.checksum, 1)), entry.content.bytes}) {
      chunks.insert(chunks.end(), {chunk, std::span(zeros).first(get_padded_size(chunk.size()) - chunk.size())});
    }
  }
  write_file_atomically(path_, chunks, "the cache");
}

PackedBytes get_or_pack_bytes(PackedWeightCache* cache, size_t size, FunctionRef<void(std::byte*)> fill) {
  return cache ? cache->get_or_pack_next(size, fill) : allocate_and_fill(size, fill);
}

}  // namespace intarsia
