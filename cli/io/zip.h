#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "io/output_file.h"

/// ZIP archives: .npz files, and the label files appended to a TFLite model.
namespace intarsia::cli {

struct ArchiveEntry {
  std::string name;
  std::string contents;
};

/// Returns the entry count of the archive at the end of the file, or 0 if there is none.
size_t count_archive_entries(const std::string& path);

/// Reads the stored or deflated entries whose names end in `extension`. Throws if their total uncompressed size exceeds
/// `max_bytes`.
std::vector<ArchiveEntry> read_archive(const std::string& path, std::string_view extension, size_t max_bytes);

/// Stores entries uncompressed, one at a time, in an OutputFile.
class ArchiveWriter {
 public:
  explicit ArchiveWriter(const std::string& path);

  void add(const ArchiveEntry& entry);
  void commit();

 private:
  OutputFile file_;
  std::unique_ptr<void, int (*)(void*)> archive_;
};

}  // namespace intarsia::cli
