#include "image/decode.h"

#include <stb_image.h>

#include <algorithm>
#include <climits>
#include <cstdlib>
#include <cstring>

#include "image/exif.h"
#include "io/files.h"
#include "support/error.h"

namespace intarsia::cli {
namespace {

constexpr int64_t max_pixel_count = int64_t{1} << 28;

/// stb_image does not detect a truncated BMP, and fills in the missing pixels.
bool is_truncated_bmp(std::string_view file) {
  uint32_t declared_size = 0;
  if (file.starts_with("BM") && file.size() >= 6) std::memcpy(&declared_size, &file[2], sizeof declared_size);
  return declared_size > file.size();
}

}  // namespace

void check_image_limits(const ImageShape& shape, size_t sample_size, size_t max_bytes) {
  const std::string subject = std::format("image size {}x{}", shape.width, shape.height);
  if (shape.height < 1 || shape.width < 1) fail("{} has no pixels", subject);
  if (shape.height > max_pixel_count / shape.width) fail("{} exceeds the limit of {} pixels", subject, max_pixel_count);
  check_input_limit(subject, shape.sample_count() * sample_size, max_bytes);
}

bool is_image(std::string_view file) {
  return file.starts_with("\x89PNG") || file.starts_with("\xff\xd8") || file.starts_with("BM");
}

Image decode_image(std::string_view file, size_t max_bytes) {
  if (is_truncated_bmp(file)) fail("cannot decode the image: the BMP file is truncated");
  const auto* bytes = reinterpret_cast<const stbi_uc*>(file.data());
  const auto size = static_cast<int>(std::min<size_t>(file.size(), INT_MAX));
  int width = 0;
  int height = 0;
  int channels = 0;
  const bool has_16_bits = stbi_is_16_bit_from_memory(bytes, size);
  if (stbi_info_from_memory(bytes, size, &width, &height, &channels)) {
    check_image_limits({std::abs(int64_t{height}), width, channels}, has_16_bits ? 2 : 1, max_bytes);
  }
  void* samples = has_16_bits ? static_cast<void*>(stbi_load_16_from_memory(bytes, size, &width, &height, &channels, 0))
                              : stbi_load_from_memory(bytes, size, &width, &height, &channels, 0);
  if (!samples) fail("cannot decode the image: {}", stbi_failure_reason());
  return {{height, width, channels}, {samples, stbi_image_free}, has_16_bits, read_exif_orientation(file)};
}

}  // namespace intarsia::cli
