#include "support/format.h"

#include <format>

namespace intarsia::cli {

std::string format_bytes(size_t bytes) {
  if (bytes < 1024) return std::format("{} B", bytes);
  const double kib = static_cast<double>(bytes) / 1024;
  return kib < 1024 ? std::format("{:.1f} KiB", kib) : std::format("{:.2f} MiB", kib / 1024);
}

std::string format_duration(std::chrono::duration<double> duration) {
  const double seconds = duration.count();
  if (seconds < 1e-3) return std::format("{:.1f} us", seconds * 1e6);
  return seconds < 1 ? std::format("{:.2f} ms", seconds * 1e3) : std::format("{:.2f} s", seconds);
}

std::string format_dtype_and_shape(const TensorType& type) {
  return to_string(TensorType{type.dtype, type.shape, nullptr, type.has_rank});
}

std::string format_type(const TensorInfo& info) {
  const TensorType& type = info.type;
  std::string dims = type.has_rank ? "" : "...";
  for (size_t axis = 0; axis < type.shape.size(); ++axis) {
    const bool has_name = axis < info.dim_names.size() && !info.dim_names[axis].empty();
    if (axis > 0) dims += ',';
    if (type.shape[axis] != free_dim) {
      dims += std::to_string(type.shape[axis]);
    } else {
      dims += has_name ? info.dim_names[axis] : "?";
    }
  }
  std::string text = std::format("{}[{}]", name_of(type.dtype), dims);
  if (const auto& quantization = type.quantization) {
    text += quantization->per_tensor()
                ? std::format(" scale {:g}, zero point {}", quantization->scales[0], quantization->zero_points[0])
                : std::format(" scaled along axis {}", quantization->axis);
  }
  return text;
}

}  // namespace intarsia::cli
