#include "io/zip.h"

#include <unzip.h>
#include <utf8cpp/utf8.h>
#include <zip.h>

#include <algorithm>
#include <memory>

#include "support/error.h"

namespace intarsia::cli {
namespace {

constexpr size_t archive_chunk_size = 1 << 16;

using ArchiveReader = std::unique_ptr<void, decltype(&unzClose)>;

ArchiveReader open_archive(const std::string& path) { return {unzOpen64(path.c_str()), unzClose}; }

std::string read_current_entry(unzFile archive, const std::string& name, size_t size) {
  std::string contents;
  int count = unzOpenCurrentFile(archive) == UNZ_OK ? 1 : -1;
  while (count > 0 && contents.size() <= size) {
    const size_t bytes_read = contents.size();
    contents.resize(bytes_read + archive_chunk_size);
    count = unzReadCurrentFile(archive, &contents[bytes_read], archive_chunk_size);
    contents.resize(bytes_read + std::max(count, 0));
  }
  if (count < 0 || contents.size() != size || unzCloseCurrentFile(archive) != UNZ_OK) {
    fail("ZIP entry \"{}\" is corrupt, encrypted, or compressed with a method other than deflate", name);
  }
  return contents;
}

/// Starts an archive on `stream`. Closing the archive does not close `stream`.
zipFile start_archive(std::FILE* stream) {
  zlib_filefunc64_def functions{};
  fill_fopen64_filefunc(&functions);
  functions.opaque = stream;
  functions.zopen64_file = [](void* opaque, const void* /*name*/, int /*mode*/) { return opaque; };
  functions.zclose_file = [](void* /*opaque*/, void* /*stream*/) { return 0; };
  return zipOpen2_64("", APPEND_STATUS_CREATE, nullptr, &functions);
}

int close_archive(zipFile archive) { return zipClose(archive, nullptr); }

}  // namespace

size_t count_archive_entries(const std::string& path) {
  const ArchiveReader archive = open_archive(path);
  unz_global_info64 info{};
  return archive && unzGetGlobalInfo64(archive.get(), &info) == UNZ_OK ? info.number_entry : 0;
}

std::vector<ArchiveEntry> read_archive(const std::string& path, std::string_view extension, size_t max_bytes) {
  const ArchiveReader archive = open_archive(path);
  int status = archive ? unzGoToFirstFile(archive.get()) : UNZ_BADZIPFILE;
  std::vector<ArchiveEntry> entries;
  size_t uncompressed_bytes = 0;
  std::string name_field(0xffff, '\0');
  for (; status == UNZ_OK; status = unzGoToNextFile(archive.get())) {
    unz_file_info64 info{};
    status =
        unzGetCurrentFileInfo64(archive.get(), &info, name_field.data(), name_field.size(), nullptr, 0, nullptr, 0);
    if (status != UNZ_OK) break;
    const std::string name = name_field.substr(0, info.size_filename);
    if (!has_extension(name, extension)) continue;
    uncompressed_bytes += std::min<size_t>(info.uncompressed_size, SIZE_MAX - uncompressed_bytes);
    check_input_limit("the uncompressed size", uncompressed_bytes, max_bytes);
    entries.push_back({name, read_current_entry(archive.get(), name, info.uncompressed_size)});
  }
  if (status != UNZ_END_OF_LIST_OF_FILE) fail("the ZIP archive is truncated or corrupt");
  return entries;
}

ArchiveWriter::ArchiveWriter(const std::string& path)
    : file_(path), archive_(start_archive(file_.temporary_file()), close_archive) {
  if (!archive_) file_.fail_write();
}

void ArchiveWriter::add(const ArchiveEntry& entry) {
  if (entry.name.size() > 0xffff)
    fail("output name is too long for a ZIP entry: {} bytes, maximum 65535", entry.name.size());
  constexpr uLong utf8_name_flag = 1 << 11;
  const zip_fileinfo info{.tmz_date = {.tm_mday = 1, .tm_year = 1980}};
  const bool needs_zip64 = entry.contents.size() >= 0xffffffff;
  // NumPy rejects the whole archive if one name has the UTF-8 flag but is invalid UTF-8.
  const uLong flags = utf8::is_valid(entry.name) ? utf8_name_flag : 0;
  int status = zipOpenNewFileInZip4_64(archive_.get(), entry.name.c_str(), &info, nullptr, 0, nullptr, 0, nullptr, 0, 0,
                                       0, 0, 0, 0, nullptr, 0, 0, flags, needs_zip64);
  for (size_t offset = 0; status == ZIP_OK && offset < entry.contents.size(); offset += archive_chunk_size) {
    const auto count = static_cast<unsigned>(std::min(archive_chunk_size, entry.contents.size() - offset));
    status = zipWriteInFileInZip(archive_.get(), &entry.contents[offset], count);
  }
  if (status != ZIP_OK || zipCloseFileInZip(archive_.get()) != ZIP_OK) file_.fail_write();
}

void ArchiveWriter::commit() {
  if (close_archive(archive_.release()) != ZIP_OK) file_.fail_write();
  file_.commit();
}

}  // namespace intarsia::cli
