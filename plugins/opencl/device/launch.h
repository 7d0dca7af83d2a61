#pragma once

#include <format>
#include <vector>

#include "base/layout.h"
#include "intarsia/plugin.h"
#include "opencl/device/device_buffer.h"
#include "opencl/kernels/params.h"

namespace intarsia::opencl {

constexpr size_t get_element_size(ElementType type) {
  switch (type) {
    case element_int64: return 8;
    case element_float32:
    case element_int32: return 4;
    case element_float16: return 2;
    default: return 1;
  }
}

constexpr bool is_float(ElementType type) { return type <= element_float16; }

/// A strided view of a buffer that the runtime plans (`id`) or of a constant. With neither it is absent or empty, and a
/// kernel gets a null pointer.
struct DeviceTensor {
  uint32_t id = INTARSIA_PLUGIN_NO_TENSOR;
  BufferPtr constant;
  ElementType type = element_float32;
  Layout layout;

  bool is_planned() const { return id != INTARSIA_PLUGIN_NO_TENSOR; }
  DeviceTensor with_layout(Layout view) const { return {id, constant, type, std::move(view)}; }
  bool operator==(const DeviceTensor&) const = default;
};

/// A file in kernels/.
enum class KernelFile : uint8_t {
  attention,
  channelwise,
  data_movement,
  elementwise,
  gemm,
  pack,
  reduce,
  typed_elementwise,
};

/// A kernel file with its macros. Sizes are never macros, so new shapes reuse a bounded set of programs.
struct ProgramKey {
  KernelFile file;
  std::string build_options;

  auto operator<=>(const ProgramKey&) const = default;
};

/// One kernel call for one set of shapes. The kernel's arguments are `params`, `inputs`, `output` and, if it
/// `reports_faults`, the queue's fault flag. Immutable once lowered, and shared between working memories.
struct Launch {
  Launch(KernelFile file, const char* kernel_name, int group_size);

  void define(std::string_view macro, int value) { program_key.build_options += std::format(" -D{}={}", macro, value); }
  /// Sets `group_count` to cover `item_count` work-items.
  void set_item_count(int64_t item_count);
  template <typename Params>
  void set_params(const Params& value) {
    params.assign_range(std::as_bytes(std::span(&value, 1)));
  }

  ProgramKey program_key;
  const char* kernel_name;
  int group_size;
  int64_t group_count = 0;
  std::vector<std::byte> params;
  std::vector<DeviceTensor> inputs;
  DeviceTensor output;
  bool reports_faults = false;
  cl_program program = nullptr;  ///< Set by ProgramCache::resolve.
};

using LaunchPtr = std::shared_ptr<Launch>;

}  // namespace intarsia::opencl
