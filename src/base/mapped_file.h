#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>

#include "intarsia/source_file.h"

namespace intarsia {

/// A read-only memory mapping of a whole file.
class MappedFile : public std::enable_shared_from_this<MappedFile> {
 public:
  /// Throws ErrorCode::io, naming `path`, unless it is a readable regular file.
  static std::shared_ptr<const MappedFile> open(const std::string& path);

  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();

  const std::string& path() const { return path_; }
  std::span<const std::byte> bytes() const { return bytes_; }
  /// The file's metadata at the time it was opened.
  SourceFile to_source_file(std::string location) const {
    return {std::move(location), inode_, bytes_.size(), changed_ns_};
  }

  /// Evicts the pages that are entirely within `range` of `bytes()`. They are reloaded on the next access.
  void release(std::span<const std::byte> range) const;

  /// An owner for a tensor that borrows `range`: it keeps the file mapped, and releases `range` when destroyed.
  std::shared_ptr<const void> retain_range(std::span<const std::byte> range) const;
  /// The file that `owner` keeps mapped, or null unless `owner` came from `retain_range`.
  static const MappedFile* find_retained_file(const std::shared_ptr<const void>& owner);

 private:
  explicit MappedFile(std::string path) : path_(std::move(path)) {}

  std::string path_;
  std::span<const std::byte> bytes_;
  uint64_t inode_ = 0;
  int64_t changed_ns_ = 0;
};

}  // namespace intarsia
