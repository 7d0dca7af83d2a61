#include "base/atomic_file.h"

#include <unistd.h>

#include <cstdio>
#include <filesystem>
#include <random>

#include "base/error.h"

namespace intarsia {

void write_file_atomically(const std::string& path, std::span<const std::span<const std::byte>> chunks,
                           std::string_view description) {
  const std::string directory = std::filesystem::path(path).parent_path();
  const auto fail_to_write = [&](const std::error_code& error) {
    fail(ErrorCode::io, "cannot write to {} in \"{}\": {}", description, directory, error.message());
  };
  std::error_code error;
  std::filesystem::create_directories(directory, error);
  if (error) fail_to_write(error);

  const std::string temporary_path = std::format("{}.{:x}.tmp", path, std::random_device()());
  std::FILE* file = std::fopen(temporary_path.c_str(), "wbxe");
  if (!file) return fail_to_write({errno, std::generic_category()});
  bool is_complete = true;
  for (const std::span<const std::byte> chunk : chunks) {
    is_complete = is_complete && std::fwrite(chunk.data(), 1, chunk.size(), file) == chunk.size();
  }
  if (std::fclose(file) == 0 && is_complete && std::rename(temporary_path.c_str(), path.c_str()) == 0) return;
  error = {errno, std::generic_category()};
  unlink(temporary_path.c_str());
  fail_to_write(error);
}

}  // namespace intarsia
