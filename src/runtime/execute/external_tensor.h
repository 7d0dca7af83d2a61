#pragma once

#include "intarsia/tensor_handle_factory.h"

namespace intarsia::runtime {

/// A caller's tensor in factory memory, valid for one run.
struct ExternalTensor {
  Storage* storage = nullptr;
  const TensorHandleFactory* factory = nullptr;  ///< Null for raw host memory.
  size_t offset = 0;
  size_t byte_extent = 0;
  Access access = Access::read;
  std::byte* mapped = nullptr;

  /// Returns the host address. Memory that is not host-accessible is mapped until `unmap`.
  std::byte* host_address();
  void unmap() noexcept;
};

}  // namespace intarsia::runtime
