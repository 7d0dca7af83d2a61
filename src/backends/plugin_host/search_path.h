#pragma once

#include <span>
#include <string>
#include <vector>

namespace intarsia::plugin {

/// Returns `explicit_paths`, followed by the other `.so` files in the directories of INTARSIA_PLUGIN_PATH, sorted by
/// name within each directory. Skips nonexistent directories. Rejects a relative directory, which would load code from
/// the working directory.
std::vector<std::string> find_plugin_files(std::span<const std::string> explicit_paths);

}  // namespace intarsia::plugin
