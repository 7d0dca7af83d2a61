#pragma once

#include <vector>

#include "base/function_ref.h"
#include "base/hash.h"
#include "base/mapped_file.h"

namespace intarsia {

/// Read-only bytes aligned to `buffer_alignment`, with shared ownership.
struct PackedBytes {
  std::span<const std::byte> bytes;
  std::shared_ptr<const void> owner;

  template <typename T>
  const T* as() const {
    return reinterpret_cast<const T*>(bytes.data());
  }
};

/// A file that caches the packed weights of one model load, so that later loads map them and share their pages.
///
/// Loads with the same key request the same entries in the same order. Each entry's checksum is verified before use,
/// and a missing or corrupt entry is packed again.
class PackedWeightCache {
 public:
  /// `key` must cover everything that the entries depend on. It determines the file name in `directory`.
  PackedWeightCache(const std::string& directory, const Digest& key);

  /// Mixes `name` into the checksums of the following entries, so that they never match another weight's.
  void set_weight_key(std::string_view name) { weight_key_ = Digest(key_).add(name); }

  /// Atomically rewrites the file if any entry had to be packed. Throws ErrorCode::io on failure.
  void save() const;

 private:
  friend PackedBytes get_or_pack_bytes(PackedWeightCache* cache, size_t size, FunctionRef<void(std::byte*)> fill);

  struct Entry {
    Digest checksum;
    PackedBytes content;
  };

  PackedBytes get_or_pack_next(size_t size, FunctionRef<void(std::byte*)> fill);

  std::string path_;
  Digest key_;
  Digest weight_key_;
  std::shared_ptr<const MappedFile> file_;
  std::vector<Entry> entries_;
  size_t offset_ = 0;
  bool is_stale_ = false;
};

/// Returns `size` bytes from `cache` on a hit, and otherwise calls `fill` to write them. `cache` may be null.
PackedBytes get_or_pack_bytes(PackedWeightCache* cache, size_t size, FunctionRef<void(std::byte*)> fill);

}  // namespace intarsia
