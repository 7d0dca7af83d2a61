#pragma once

#include <cstdint>
#include <memory>
#include <string_view>

namespace intarsia::cli {

/// Row-major with interleaved channels: grayscale, grayscale and alpha, RGB, or RGBA.
struct ImageShape {
  int64_t height = 0;
  int64_t width = 0;
  int64_t channels = 0;

  bool has_alpha() const { return channels % 2 == 0; }
  size_t sample_count() const { return height * width * channels; }
};

/// A decoded image, before its EXIF orientation is applied.
struct Image {
  ImageShape shape;
  std::shared_ptr<const void> samples;
  bool has_16_bits = false;  ///< Otherwise samples are 8-bit.
  int orientation = 1;       ///< EXIF orientation in [1, 8]; 1 is the identity.

  bool is_transposed() const { return orientation >= 5; }
  ImageShape get_oriented_shape() const {
    return is_transposed() ? ImageShape{shape.width, shape.height, shape.channels} : shape;
  }
};

/// Throws if `shape` is empty, exceeds the pixel limit, or needs more than `max_bytes`.
void check_image_limits(const ImageShape& shape, size_t sample_size, size_t max_bytes);

/// Whether `file` starts with a PNG, JPEG or BMP signature.
bool is_image(std::string_view file);

/// Throws if the decoded samples would exceed `max_bytes`.
Image decode_image(std::string_view file, size_t max_bytes);

}  // namespace intarsia::cli
