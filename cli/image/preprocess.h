#pragma once

#include <optional>

#include "intarsia/description.h"
#include "intarsia/tensor_handle.h"
#include "support/console.h"

/// Converts an image to a model input.
namespace intarsia::cli {

struct PixelOptions {
  std::vector<double> mean;  ///< Empty, one value for all channels, or one per channel in the model's order.
  std::vector<double> stddev;
  bool bgr = false;

  bool has_normalization() const { return !mean.empty() || !stddev.empty(); }
};

/// Decodes an image file, then resizes, normalizes and transposes it for `input`. Appends the applied steps to `notes`.
TensorHandle load_image_input(std::string_view path, std::string_view file, const TensorInfo& input,
                              const PixelOptions& options, size_t max_bytes, Notes& notes);

/// Like `load_image_input`, for a uint8[H,W] or uint8[H,W,C] `array` with exactly the image size of `input`. Returns
/// nullopt for any other array, including one that already matches `input`.
std::optional<TensorHandle> try_convert_pixel_array(std::string_view path, const ConstTensorHandle& array,
                                                    const TensorInfo& input, const PixelOptions& options, Notes& notes);

}  // namespace intarsia::cli
