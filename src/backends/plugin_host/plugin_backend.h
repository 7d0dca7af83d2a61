#pragma once

#include "backends/interface/backend.h"

namespace intarsia {

/// Loads a backend from a library path or a bundled plug-in's name.
std::unique_ptr<Backend> load_plugin(const std::string& path);

/// Loads a backend from each of `paths`, then from each `.so` file in the directories of INTARSIA_PLUGIN_PATH. Throws
/// an error that names the file if it is not a plug-in for this interface version or has a duplicate id.
std::vector<std::unique_ptr<Backend>> load_plugins(std::span<const std::string> paths);

}  // namespace intarsia
