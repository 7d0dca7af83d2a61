#pragma once

#include <chrono>
#include <string>

#include "intarsia/description.h"

/// Human-readable sizes, durations and tensor types.
namespace intarsia::cli {

/// "12.3 KiB"
std::string format_bytes(size_t bytes);
/// "1.23 ms"
std::string format_duration(std::chrono::duration<double> duration);
/// "float32[1,3,224,224]"
std::string format_dtype_and_shape(const TensorType& type);
/// "float32[batch,3,224,224]", with the quantization if there is one.
std::string format_type(const TensorInfo& info);

}  // namespace intarsia::cli
