#include "opencl/device/launch.h"

#include "base/checked_math.h"

namespace intarsia::opencl {

Launch::Launch(KernelFile file, const char* kernel_name, int group_size)
    : program_key{file, "-cl-std=CL1.2 -w"}, kernel_name(kernel_name), group_size(group_size) {
  define("GROUP_SIZE", group_size);
}

void Launch::set_item_count(int64_t item_count) { group_count = ceil_div(item_count, group_size); }

}  // namespace intarsia::opencl
