#include "backends/plugin_host/bundled.h"

#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <filesystem>

#include "base/error.h"

namespace intarsia::plugin {
namespace {

std::filesystem::path get_binary_directory() {
  Dl_info info;
  void* object = nullptr;
  const bool found = dladdr1(reinterpret_cast<void*>(&get_binary_directory), &info, &object, RTLD_DL_LINKMAP) != 0;
  const char* name = found ? static_cast<link_map*>(object)->l_name : "";  // Empty for the main executable.
  std::error_code error;
  const std::filesystem::path file = std::filesystem::canonical(*name ? name : "/proc/self/exe", error);
  if (error) fail(ErrorCode::io, "cannot determine Intarsia's installation directory: {}", error.message());
  return file.parent_path();
}

}  // namespace

BundledPluginName::BundledPluginName(std::string_view name)
    : id(name.substr(0, name.find(':'))), device(name.substr(std::min(id.size() + 1, name.size()))) {}

bool BundledPluginName::is_bundled() const { return std::ranges::contains(bundled_ids, id); }

std::string BundledPluginName::find_library() const {
  const std::string file = std::format("libintarsia_{}.so", id);
  const std::filesystem::path binary_directory = get_binary_directory();
  for (const std::filesystem::path& directory :
       {binary_directory, binary_directory / "intarsia", binary_directory.parent_path() / "lib/intarsia"}) {
    std::error_code error;
    if (std::filesystem::exists(directory / file, error)) return directory / file;
  }
  fail(ErrorCode::io,
       R"(backend "{}" is not installed: {} was not found in "{}", or in ./intarsia or ../lib/intarsia relative to it)",
       id, file, binary_directory.string());
}

}  // namespace intarsia::plugin
