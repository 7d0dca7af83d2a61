#include <ranges>

#include "intarsia/devices.h"

#include "backends/plugin_host/bundled.h"
#include "backends/plugin_host/library.h"
#include "base/error.h"

namespace intarsia {

std::vector<DeviceInfo> devices(const std::string& backend) {
  const plugin::BundledPluginName name(backend);
  INTARSIA_REQUIRE(name.is_bundled() && name.id == backend, R"(backend "{}" has no devices to list; try "opencl")",
                   backend);
  const plugin::Library library(name.find_library());
  struct DeviceList {
    std::vector<DeviceInfo> devices;
    bool is_complete = true;
  } found;
  const auto add_device = [](void* host, const IntarsiaPluginDevice* device) noexcept {
    DeviceList& list = *static_cast<DeviceList*>(host);
    try {
      DeviceInfo info{"", device->name, device->kind, device->driver, device->memory};
      list.devices.push_back(std::move(info));
    } catch (const std::bad_alloc&) {  // Exceptions must not unwind through the plug-in's frames.
      list.is_complete = false;
    }
  };
  library.call("list its devices", library.table().list_devices, +add_device, static_cast<void*>(&found));
  if (!found.is_complete) fail(ErrorCode::resource_exhausted, "out of memory");
  for (const auto [index, device] : std::views::enumerate(found.devices)) {
    device.backend = std::format("{}:{}", backend, index);
  }
  return std::move(found.devices);
}

}  // namespace intarsia
