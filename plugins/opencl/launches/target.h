#pragma once

#include "opencl/device/device.h"
#include "opencl/device/launch.h"

namespace intarsia::opencl {

/// The device and precision that launches are built for.
struct Target {
  const Device& device;
  ElementType real_type;  ///< How float32 weights and intermediate tensors are stored.

  /// Returns a launch in work-groups of the default size, for `item_count` work-items.
  Launch make_launch(KernelFile file, const char* kernel_name, int64_t item_count) const {
    Launch launch(file, kernel_name, device.get_default_group_size());
    launch.set_item_count(item_count);
    return launch;
  }
};

}  // namespace intarsia::opencl
