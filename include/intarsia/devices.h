#pragma once

#include <string>
#include <vector>

#include "intarsia/export.h"

namespace intarsia {

struct DeviceInfo {
  std::string backend;  ///< Its name in LoadOptions::backends, such as "opencl:0".
  std::string name;
  std::string kind;  ///< "gpu", "accelerator" or "cpu".
  std::string driver;
  size_t memory = 0;  ///< In bytes.
};

/// The devices of a plug-in that is bundled with Intarsia, the default first. Throws, with the reason, if there are
/// none.
INTARSIA_API std::vector<DeviceInfo> devices(const std::string& backend = "opencl");

}  // namespace intarsia
