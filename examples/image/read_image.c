#include "read_image.h"

#define STB_IMAGE_IMPLEMENTATION
#define STBI_ONLY_PNG
#define STBI_ONLY_JPEG
#define STBI_NO_LINEAR
#include <stb_image.h>

const char* read_image(const char* path, const int64_t shape[4], float mean, float stddev, float* pixels) {
  const int planar = shape[1] == 1 || shape[1] == 3;
  const int64_t channels = shape[planar ? 1 : 3], height = shape[planar ? 2 : 1], width = shape[planar ? 3 : 2];
  if (channels != 1 && channels != 3) return "the model's input must have 1 or 3 channels";
  int columns, rows;
  stbi_uc* image = stbi_load(path, &columns, &rows, nullptr, (int)channels);
  if (!image) return stbi_failure_reason();

  for (int64_t i = 0; i < height * width * channels; ++i) {
    const int64_t channel = i % channels, x = i / channels % width, y = i / channels / width;
    double sum = 0, count = 0; /* Box filter over the source pixels that this output pixel covers. */
    for (int64_t row = y * rows / height; row * height < (y + 1) * rows; ++row) {
      for (int64_t column = x * columns / width; column * width < (x + 1) * columns; ++column, ++count) {
        sum += image[(row * columns + column) * channels + channel];
      }
    }
    pixels[planar ? (channel * height + y) * width + x : i] = (float)(sum / count - mean) / stddev;
  }
  stbi_image_free(image);
  return nullptr;
}
