#pragma once

#include <vector>

#include "image/decode.h"

namespace intarsia::cli {

/// Returns `image` with its EXIF orientation applied, resized to `target` and converted to grayscale (1 channel), RGB
/// (3) or RGBA (4), with values in [0, 255].
///
/// A dropped alpha channel is first composited on white. Resizing is bilinear, with antialiasing when downscaling, as
/// in Pillow and torchvision. No buffer of the source image's size is allocated.
std::vector<float> resample_image(const Image& image, const ImageShape& target);

}  // namespace intarsia::cli
