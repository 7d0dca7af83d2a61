#include "image/preprocess.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "image/resample.h"
#include "io/tensor_convert.h"
#include "support/console.h"
#include "support/error.h"
#include "support/format.h"
#include "support/string_utils.h"

namespace intarsia::cli {
namespace {

/// The layout of one image in a model input. `height` and `width` may be `free_dim`.
struct ImageLayout {
  int64_t height = free_dim;
  int64_t width = free_dim;
  int64_t channels = 3;
  bool channels_first = true;
};

bool is_one_or_free(int64_t dim) { return dim == 1 || dim == free_dim; }

/// Infers the layout from the three dimensions of one image, as CHW or HWC.
std::optional<ImageLayout> infer_layout_from_dims(int64_t a, int64_t b, int64_t c) {
  for (const int64_t channels : {int64_t{3}, int64_t{1}, int64_t{4}, free_dim}) {
    const int64_t count = channels == free_dim ? 3 : channels;
    if (a == channels) return ImageLayout{b, c, count, true};
    if (c == channels) return ImageLayout{a, b, count, false};
  }
  return std::nullopt;
}

std::optional<ImageLayout> infer_image_layout(const TensorType& type) {
  const Shape& shape = type.shape;
  if (!type.has_rank) return ImageLayout{};
  if (shape.size() == 4 && is_one_or_free(shape[0])) return infer_layout_from_dims(shape[1], shape[2], shape[3]);
  if (shape.size() == 3) {
    const bool is_grayscale_batch = shape[0] == free_dim && shape[1] > 4 && shape[2] > 4;
    return infer_layout_from_dims(is_grayscale_batch ? 1 : shape[0], shape[1], shape[2]);
  }
  if (shape.size() != 2) return std::nullopt;
  if (!is_one_or_free(shape[0]) || shape[1] == free_dim) return ImageLayout{shape[0], shape[1], 1};
  // A square image flattened to one row, as input to a fully connected network.
  const int64_t side = std::llround(std::sqrt(static_cast<double>(shape[1])));
  return side < (1 << 16) && side * side == shape[1] ? std::optional(ImageLayout{side, side, 1}) : std::nullopt;
}

Shape make_input_shape(const ImageShape& image, const ImageLayout& layout, const TensorType& type) {
  Shape shape = layout.channels_first ? Shape{1, image.channels, image.height, image.width}
                                      : Shape{1, image.height, image.width, image.channels};
  if (type.rank() == 2 && type.shape[1] != free_dim && type.shape[1] != image.width) return {1, type.shape[1]};
  if (type.has_rank) shape.erase(shape.begin(), shape.end() - type.rank());
  return shape;
}

std::string_view get_color_mode_name(int64_t channels) {
  constexpr std::array<std::string_view, 4> names{"grayscale", "grayscale and alpha", "RGB", "RGBA"};
  return names[channels - 1];
}

std::vector<double> broadcast_to_channels(const std::vector<double>& values, std::string_view option, int64_t channels,
                                          double default_value) {
  if (std::ssize(values) == channels) return values;
  if (values.size() > 1) fail("{} has {} values, but the input has {} channel(s)", option, values.size(), channels);
  std::vector<double> broadcast(channels, values.empty() ? default_value : values[0]);
  return broadcast;
}

std::string format_numbers(const std::vector<double>& numbers) {
  return join(numbers, [](double number) { return std::format("{:g}", number); }, ",");
}

/// Returns the shape of `image` after conversion to `layout`. A free dimension preserves the aspect ratio.
ImageShape compute_target_shape(const Image& image, const ImageLayout& layout) {
  const ImageShape source_shape = image.get_oriented_shape();
  const auto resolve_dim = [](int64_t target, int64_t source, int64_t other_target, int64_t other_source) -> int64_t {
    if (target != free_dim) return target;
    if (other_target == free_dim) return source;
    return std::llround(std::clamp(static_cast<double>(source) * other_target / other_source, 1.0, 1e18));
  };
  return {resolve_dim(layout.height, source_shape.height, layout.width, source_shape.width),
          resolve_dim(layout.width, source_shape.width, layout.height, source_shape.height), layout.channels};
}

/// Appends a description of each applied step to `steps`.
TensorHandle preprocess_image(const Image& image, const ImageLayout& layout, const TensorInfo& input,
                              const PixelOptions& options, std::string& steps) {
  const ImageShape source_shape = image.get_oriented_shape();
  const ImageShape target_shape = compute_target_shape(image, layout);
  const int64_t channels = target_shape.channels;
  if (image.orientation != 1) steps += ", EXIF orientation applied";
  if (source_shape.has_alpha() && !target_shape.has_alpha()) steps += ", alpha composited on white";
  if (source_shape.channels != channels) steps += std::format(", converted to {}", get_color_mode_name(channels));
  if (source_shape.height != target_shape.height || source_shape.width != target_shape.width) {
    steps += std::format(", resized to {}x{}", target_shape.width, target_shape.height);
  }
  const bool swap_red_blue = options.bgr && channels >= 3;
  if (swap_red_blue) steps += ", in BGR order";

  TensorType type = input.type.with_shape(make_input_shape(target_shape, layout, input.type));
  std::vector<double> mean = broadcast_to_channels(options.mean, "--mean", channels, 0);
  const std::vector<double> stddev = broadcast_to_channels(options.stddev, "--std", channels, 1);
  if (options.has_normalization()) {
    steps += std::format(", (pixel - {}) / {}", format_numbers(mean), format_numbers(stddev));
    if (type.quantization) steps += ", quantized";
  } else {
    // The pixel range maps to the full range of an 8-bit input, regardless of its scale.
    if (size_of(type.dtype) == 1) type.quantization = nullptr;
    if (type.dtype == DataType::int8) mean.assign(channels, 128);
    steps += type.dtype == DataType::int8 ? ", pixels 0-255 minus 128" : ", pixels 0-255";
  }
  steps += std::format(" -> \"{}\" {}", input.name, format_dtype_and_shape(type));

  const std::vector<float> pixels = resample_image(image, target_shape);
  std::vector<double> values(pixels.size());
  const int64_t area = target_shape.height * target_shape.width;
  for (int64_t c = 0; c < channels; ++c) {
    const float* source = &pixels[swap_red_blue && c < 3 ? 2 - c : c];
    double* destination = &values[layout.channels_first ? c * area : c];
    const int64_t stride = layout.channels_first ? 1 : channels;
    const double offset = mean[c];
    const double divisor = stddev[c];
    for (int64_t i = 0; i < area; ++i) destination[i * stride] = (source[i * channels] - offset) / divisor;
  }
  return from_doubles(std::move(values), type);
}

}  // namespace

TensorHandle load_image_input(std::string_view path, std::string_view file, const TensorInfo& input,
                              const PixelOptions& options, size_t max_bytes, Notes& notes) {
  const std::optional<ImageLayout> layout = infer_image_layout(input.type);
  if (!layout) {
    fail("input \"{}\" is {}, which is not a single-image shape; pass it as a .npy file", input.name,
         format_type(input));
  }
  const Image image = decode_image(file, max_bytes);
  check_image_limits(compute_target_shape(image, *layout), sizeof(float), max_bytes);
  const auto [height, width, channels] = image.shape;
  notes.push_back(std::format("{}: {}x{} {}", path, width, height, get_color_mode_name(channels)));
  return preprocess_image(image, *layout, input, options, notes.back());
}

std::optional<TensorHandle> try_convert_pixel_array(std::string_view path, const ConstTensorHandle& array,
                                                    const TensorInfo& input, const PixelOptions& options,
                                                    Notes& notes) {
  const std::optional<ImageLayout> layout = infer_image_layout(input.type);
  const Shape& shape = array.shape();
  if (!layout || array.dtype() != DataType::uint8 || array.byte_size() == 0) return std::nullopt;
  if (shape.size() < 2 || shape.size() > 3 || std::ssize(shape) >= input.type.rank()) return std::nullopt;
  const auto matches_dim = [](int64_t dim, int64_t target) { return target == free_dim || dim == target; };
  const int64_t channels = shape.size() == 3 ? shape[2] : 1;
  if (!matches_dim(shape[0], layout->height) || !matches_dim(shape[1], layout->width) || channels != layout->channels) {
    return std::nullopt;
  }
  const Image image{{shape[0], shape[1], channels}, {array.storage(), array.host_address()}};
  notes.push_back(std::format("{}: {} read as an image", path, to_string(array.type())));
  return preprocess_image(image, *layout, input, options, notes.back());
}

}  // namespace intarsia::cli
