#pragma once

#include <string>
#include <string_view>

namespace intarsia::plugin {

/// The plug-ins installed with Intarsia. They are loaded only when requested by name.
inline constexpr std::string_view bundled_ids[] = {"opencl"};

/// A parsed backend name: "opencl", or "opencl:1" to select a device.
struct BundledPluginName {
  explicit BundledPluginName(std::string_view name);

  bool is_bundled() const;
  /// Searches for the library in the directory of the binary that contains this code, then in ./intarsia and
  /// ../lib/intarsia relative to it. Throws ErrorCode::io if it is not found.
  std::string find_library() const;

  std::string id;
  std::string device;
};

}  // namespace intarsia::plugin
