#include "backends/plugin_host/search_path.h"

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <sstream>

#include "base/error.h"

namespace intarsia::plugin {

std::vector<std::string> find_plugin_files(std::span<const std::string> explicit_paths) {
  namespace fs = std::filesystem;
  std::vector<std::string> files(explicit_paths.begin(), explicit_paths.end());
  const char* search_path = secure_getenv("INTARSIA_PLUGIN_PATH");
  if (!search_path) return files;

  std::istringstream directories(search_path);
  for (std::string directory; std::getline(directories, directory, ':');) {
    if (directory.empty()) continue;
    INTARSIA_REQUIRE(directory.starts_with('/'),
                     "INTARSIA_PLUGIN_PATH: \"{}\" is relative; expected an absolute directory path", directory);
    std::vector<std::string> found;
    std::error_code error;
    for (fs::directory_iterator entry(directory, error); !error && entry != fs::directory_iterator();
         entry.increment(error)) {
      if (entry->path().extension() == ".so") found.push_back(entry->path());
    }
    if (error && error != std::errc::no_such_file_or_directory) {
      fail(ErrorCode::io, "INTARSIA_PLUGIN_PATH: cannot list the directory \"{}\": {}", directory, error.message());
    }
    std::sort(found.begin(), found.end());
    for (std::string& file : found) {
      const auto is_same_file = [&](const std::string& other) { return fs::equivalent(file, other, error); };
      if (std::none_of(files.begin(), files.end(), is_same_file)) files.push_back(std::move(file));
    }
  }
  return files;
}

}  // namespace intarsia::plugin
