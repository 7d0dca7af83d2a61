#pragma once

#include <cstdio>
#include <memory>
#include <string>
#include <string_view>

/// Path helpers and file reading. Every failure throws an Error that names the path.
namespace intarsia::cli {

struct FileCloser {
  void operator()(std::FILE* file) const { std::fclose(file); }
};
using File = std::unique_ptr<std::FILE, FileCloser>;

/// Throws "cannot `action` `path`", followed by the message for `errno`.
[[noreturn]] void fail_io(std::string_view action, const std::string& path);

/// The default of --max-input.
inline constexpr size_t default_input_limit = size_t{4} << 30;

/// Throws if `bytes` exceeds `max_bytes`. `subject` names the data in the message.
void check_input_limit(std::string_view subject, size_t bytes, size_t max_bytes);

std::string read_file(const std::string& path, size_t max_bytes = default_input_limit);

/// Whether `path` ends in a slash or resolves to a directory.
bool is_directory_path(const std::string& path);

/// Case-insensitive. `extension` includes the dot.
bool has_extension(std::string_view path, std::string_view extension);

}  // namespace intarsia::cli
