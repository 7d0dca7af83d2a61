#include "io/output_file.h"

#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <filesystem>
#include <format>
#include <optional>
#include <random>

namespace intarsia::cli {
namespace {

/// Follows symbolic links; the target need not exist. Returns nullopt if they lead to an open descriptor such as
/// /dev/fd/3, whose owner would not see a replacement file.
std::optional<std::filesystem::path> resolve_symlinks(std::filesystem::path path) {
  for (std::error_code ignored; is_symlink(path, ignored);) {
    const std::filesystem::path directory = canonical(absolute(path).parent_path());
    if (directory.native().starts_with("/proc/")) return std::nullopt;
    path = directory / read_symlink(path);
  }
  return path;
}

/// Whether standard output is redirected to `file`. False for a terminal or /dev/null, which can be shared.
bool is_standard_output(const struct stat& file) {
  struct stat output{};
  return fstat(STDOUT_FILENO, &output) == 0 && !S_ISCHR(output.st_mode) && output.st_dev == file.st_dev &&
         output.st_ino == file.st_ino;
}

}  // namespace

OutputFile::OutputFile(std::string path) : path_(std::move(path)) {
  struct stat existing{};
  const bool exists = stat(path_.c_str(), &existing) == 0;
  if (!exists && errno != ENOENT) fail_write();
  if (path_ == "-" || (exists && is_standard_output(existing))) {
    open_stream(fdopen(dup(STDOUT_FILENO), "wb"));
    if (dup2(STDERR_FILENO, STDOUT_FILENO) < 0) fail_write();
    return;
  }
  const std::optional<std::filesystem::path> target = resolve_symlinks(path_);
  if (!target || (exists && !S_ISREG(existing.st_mode))) {
    open_stream(std::fopen(path_.c_str(), "ab"));
    return;
  }
  // Renaming over a read-only file would succeed.
  if (exists && access(path_.c_str(), W_OK) != 0) fail_write();
  target_path_ = *target;
  temporary_path_ = target->parent_path() / std::format(".intarsia-{:08x}.partial", std::random_device()());
  temporary_file_.reset(std::fopen(temporary_path_.c_str(), "wbx"));
  if (!temporary_file_) fail_write();
  // The result is ignored because some file systems do not support modes.
  if (exists) fchmod(fileno(temporary_file()), existing.st_mode & 0777);
}

OutputFile::~OutputFile() {
  if (!temporary_path_.empty()) std::remove(temporary_path_.c_str());
}

void OutputFile::open_stream(std::FILE* stream) {
  stream_.reset(stream);
  if (stream_) temporary_file_.reset(fdopen(memfd_create("intarsia-output", 0), "w+b"));
  if (!temporary_file_) fail_write();
}

void OutputFile::commit() {
  if (std::fflush(temporary_file()) != 0 || std::ferror(temporary_file())) fail_write();
  if (!stream_) {
    if (fsync(fileno(temporary_file())) != 0 || std::rename(temporary_path_.c_str(), target_path_.c_str()) != 0)
      fail_write();
    temporary_path_.clear();
    return;
  }
  if (std::fseek(temporary_file(), 0, SEEK_SET) != 0) fail_write();
  std::array<char, 1 << 16> chunk;
  for (size_t count = chunk.size(); count == chunk.size();) {
    count = std::fread(chunk.data(), 1, chunk.size(), temporary_file());
    if (std::ferror(temporary_file()) || std::fwrite(chunk.data(), 1, count, stream_.get()) != count) fail_write();
  }
  if (std::fflush(stream_.get()) != 0) fail_write();
}

void write_file(const std::string& path, std::string_view contents) {
  OutputFile file(path);
  if (std::fwrite(contents.data(), 1, contents.size(), file.temporary_file()) != contents.size()) file.fail_write();
  file.commit();
}

}  // namespace intarsia::cli
