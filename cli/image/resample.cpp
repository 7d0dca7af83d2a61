// stb_image_resize is not used: it is several times slower, and its border pixels differ from Pillow's.
#include "image/resample.h"

#include <algorithm>
#include <cmath>
#include <cstring>

namespace intarsia::cli {
namespace {

/// One pixel, with one lane per channel. Some lanes may be unused.
using Pixel = float __attribute__((vector_size(16)));

/// The filter weights of consecutive source pixels, starting at index `first`, for one target pixel.
struct Taps {
  int64_t first = 0;
  std::vector<float> weights;
};

/// Uses a triangle filter whose radius is one pixel at the lower of the two resolutions.
std::vector<Taps> compute_taps(int64_t source_size, int64_t target_size) {
  const double scale = static_cast<double>(source_size) / static_cast<double>(target_size);
  const double radius = std::max(scale, 1.0);
  std::vector<Taps> taps(target_size);
  for (int64_t t = 0; t < target_size; ++t) {
    const double center = (static_cast<double>(t) + 0.5) * scale - 0.5;
    const auto weight = [&](int64_t s) { return 1 - std::abs(static_cast<double>(s) - center) / radius; };
    const int64_t first = std::max<int64_t>(std::llround(std::floor(center - radius)) + 1, 0);
    const int64_t end = std::min<int64_t>(std::llround(std::ceil(center + radius)), source_size);
    double total = 0;
    for (int64_t s = first; s < end; ++s) total += weight(s);
    taps[t] = {first, std::vector<float>(end - first)};
    for (int64_t s = first; s < end; ++s) taps[t].weights[s - first] = static_cast<float>(weight(s) / total);
  }
  return taps;
}

/// Vertical pass: writes the weighted sum of the rows in `taps` to `sums`, scaled to the range 0-255.
template <typename Sample, int MaxSample>
void filter_vertical(const Image& image, const Taps& taps, bool composite_on_white, float* sums) {
  const int64_t channels = image.shape.channels;
  const int64_t length = image.shape.width * channels;
  const Sample* row = static_cast<const Sample*>(image.samples.get()) + taps.first * length;
  std::fill_n(sums, length, 0);
  for (const float tap : taps.weights) {
    const float weight = tap * (255.0F / MaxSample);
    if (composite_on_white) {
      for (int64_t i = 0; i < length; i += channels) {
        const float opacity = static_cast<float>(row[i + channels - 1]) / MaxSample;
        for (int64_t c = i; c < i + channels - 1; ++c)
          sums[c] += weight * (row[c] * opacity + MaxSample * (1 - opacity));
      }
    } else {
      for (int64_t i = 0; i < length; ++i) sums[i] += weight * row[i];
    }
    row += length;
  }
}

/// Horizontal pass. Reads up to three floats past the last pixel.
Pixel filter_horizontal(const float* row, int64_t channels, const Taps& taps) {
  Pixel sum{};
  row += taps.first * channels;
  for (const float weight : taps.weights) {
    Pixel pixel;
    std::memcpy(&pixel, row, sizeof pixel);
    sum += weight * pixel;
    row += channels;
  }
  return sum;
}

void store_pixel(Pixel pixel, const ImageShape& source, int64_t channels, float* target) {
  if (source.channels < 3) pixel = Pixel{pixel[0], pixel[0], pixel[0], pixel[1]};
  if (channels == 1) {
    // ITU-R 601 luma, rearranged so that a gray pixel is preserved exactly.
    target[0] = pixel[1] + 0.299F * (pixel[0] - pixel[1]) + 0.114F * (pixel[2] - pixel[1]);
    return;
  }
  for (int c = 0; c < 3; ++c) target[c] = pixel[c];
  if (channels == 4) target[3] = source.has_alpha() ? pixel[3] : 255;
}

}  // namespace

std::vector<float> resample_image(const Image& image, const ImageShape& target) {
  // Resize in the stored orientation, then write each pixel to its index in the oriented image.
  const int orientation = image.orientation;
  const bool transpose = image.is_transposed();
  const bool flip_horizontal = orientation == 2 || orientation == 3 || orientation == 7 || orientation == 8;
  const bool flip_vertical = orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
  const int64_t height = transpose ? target.width : target.height;
  const int64_t width = transpose ? target.height : target.width;
  const std::vector<Taps> row_taps = compute_taps(image.shape.height, height);
  const std::vector<Taps> column_taps = compute_taps(image.shape.width, width);
  const auto filter_rows = image.has_16_bits ? filter_vertical<uint16_t, 65535> : filter_vertical<uint8_t, 255>;

  std::vector<float> filtered_row(image.shape.width * image.shape.channels + 3);
  std::vector<float> pixels(target.sample_count());
  for (int64_t y = 0; y < height; ++y) {
    filter_rows(image, row_taps[y], image.shape.has_alpha() && !target.has_alpha(), filtered_row.data());
    const int64_t row = flip_vertical ? height - 1 - y : y;
    for (int64_t x = 0; x < width; ++x) {
      const int64_t column = flip_horizontal ? width - 1 - x : x;
      const int64_t pixel_index = transpose ? column * height + row : row * width + column;
      store_pixel(filter_horizontal(filtered_row.data(), image.shape.channels, column_taps[x]), image.shape,
                  target.channels, &pixels[pixel_index * target.channels]);
    }
  }
  return pixels;
}

}  // namespace intarsia::cli
