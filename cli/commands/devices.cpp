#include <print>

#include "commands/commands.h"
#include "report/json.h"
#include "report/table.h"
#include "support/format.h"

namespace intarsia::cli {

int execute_command(const DevicesCommand& command) {
  if (command.json) {
    std::println("{}", format_devices_json(devices()));
    return 0;
  }
  Table rows{{"backend", "kind", "memory", "name", "driver"}};
  for (const DeviceInfo& device : devices()) {
    rows.push_back({device.backend, device.kind, format_bytes(device.memory), device.name, device.driver});
  }
  print_table("<<><<", rows);
  return 0;
}

}  // namespace intarsia::cli
