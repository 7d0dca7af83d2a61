#pragma once

#include "intarsia/binding.h"
#include "intarsia/description.h"

/// Validation of a caller's input and output bindings. `role` is "input" or "output".
namespace intarsia::runtime {

/// Returns the index of `key` in `io_infos`. Tries `hint_index` first, so in-order bindings need no search.
size_t find_io_index(std::span<const TensorInfo> io_infos, const PortKey& key, std::string_view role,
                     size_t hint_index = 0);

/// Formats the declared type, for example "float32[N,3,224,224]".
std::string format_declared_type(const TensorInfo& io_info);

/// Returns the tensor's byte size. Throws, with a hint, if `dtype` or `shape` does not match `io_info`.
size_t validate_type(const TensorInfo& io_info, DataType dtype, std::span<const int64_t> shape, std::string_view role);

/// Returns the tensor's byte size. Throws if a dimension is negative or the size overflows.
size_t validate_size(const TensorInfo& io_info, DataType dtype, std::span<const int64_t> shape, std::string_view role);

}  // namespace intarsia::runtime
