#include "io/files.h"

#include <sys/stat.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <filesystem>

#include "support/error.h"
#include "support/format.h"
#include "support/string_utils.h"

namespace intarsia::cli {

void fail_io(std::string_view action, const std::string& path) {
  throw Error(ErrorCode::io, std::format("cannot {} {}: {}", action, path, std::strerror(errno)));
}

void check_input_limit(std::string_view subject, size_t bytes, size_t max_bytes) {
  if (bytes > max_bytes) fail("{} exceeds the limit \"input\" of {}", subject, format_bytes(max_bytes));
}

std::string read_file(const std::string& path, size_t max_bytes) {
  const File file(std::fopen(path.c_str(), "rb"));
  if (!file) fail_io("read", path);
  struct stat status{};
  if (fstat(fileno(file.get()), &status) == 0) check_input_limit(path, status.st_size, max_bytes);
  std::string contents;
  contents.reserve(status.st_size);
  std::array<char, 1 << 16> chunk;
  while (const size_t count = std::fread(chunk.data(), 1, chunk.size(), file.get())) {
    check_input_limit(path, contents.size() + count, max_bytes);
    contents.append(chunk.data(), count);
  }
  if (std::ferror(file.get())) fail_io("read", path);
  return contents;
}

bool is_directory_path(const std::string& path) {
  std::error_code ignored;
  return path.ends_with('/') || std::filesystem::is_directory(path, ignored);
}

bool has_extension(std::string_view path, std::string_view extension) {
  // Not path::extension(), which is empty for a name such as "scope/.npy".
  return path.size() >= extension.size() &&
         equals_ignoring_case(path.substr(path.size() - extension.size()), extension);
}

}  // namespace intarsia::cli
