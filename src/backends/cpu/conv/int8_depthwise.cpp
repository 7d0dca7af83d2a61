#include "backends/cpu/conv/int8_depthwise.h"

#include <algorithm>

#include "backends/cpu/gemm/int8_epilogue.h"
#include "base/checked_math.h"

namespace intarsia::cpu {
namespace {

/// Returns the number of int8 terms (1 or 2) into which each weight must be split for the dot-product path, or 0 if the
/// int16 path is required.
int64_t count_int8_weight_terms(const Int8GemmSource& source, const kernels::Kernels& kernels) {
  if (!kernels.int8.dot_product_path.depthwise || size_of(source.input.dtype) > 1) return 0;
  int32_t min_value = 0;
  int32_t max_value = 0;
  for (int64_t channel = 0; channel < source.layout.n; ++channel) {
    for (int64_t tap = 0; tap < source.layout.taps; ++tap) {
      const int32_t weight = source.get_centered_weight(tap, channel);
      min_value = std::min(min_value, weight);
      max_value = std::max(max_value, weight);
    }
  }
  if (min_value >= INT8_MIN && max_value <= INT8_MAX) return 1;
  return min_value >= 2 * INT8_MIN && max_value <= 2 * INT8_MAX ? 2 : 0;
}

std::vector<int64_t> compute_filter_sums(const Int8GemmSource& source) {
  std::vector<int64_t> sums(source.layout.n);
  for (int64_t channel = 0; channel < source.layout.n; ++channel) {
    for (int64_t tap = 0; tap < source.layout.taps; ++tap) sums[channel] += source.get_centered_weight(tap, channel);
  }
  return sums;
}

class PackedInt8Depthwise final : public PackedInt8Weights {
 public:
  PackedInt8Depthwise(const Int8GemmSource& source, const ops::WindowAxis& height, const ops::WindowAxis& width,
                      int64_t int8_part_count, const kernels::Kernels& kernel_table)
      : kernels(kernel_table),
        input(source.input, int8_part_count > 0),
        padding(source.input_zero_point()),
        epilogue(source, source.compute_accumulator_bound(), input.zero_point, compute_filter_sums(source),
                 kernel_table.int8),
        plane_rows(kernels::lane_bytes / input.conversion.size),
        planes(ceil_div(height.kernel, plane_rows)),
        parts(std::max<int64_t>(int8_part_count, 1)),
        uses_3x3_kernel(int8_part_count > 0 && epilogue.is_direct() && size_of(source.output) == 1 &&
                        height.kernel <= 3 && width.kernel == 3 &&
                        (width.stride == 1 || (width.stride == 2 && width.dilation == 1))),
        // The planes' unused rows may also cover the next output row.
        output_rows(!uses_3x3_kernel && epilogue.is_direct() && height.dilation == 1 &&
                            height.kernel + height.stride <= planes * plane_rows
                        ? 2
                        : 1),
        block_channels(int64_t{4} * kernel_table.lanes),
        weights_stride(output_rows * planes * width.kernel * parts * block_channels),
        weights(ceil_div(source.layout.n, block_channels) * weights_stride * kernels::lane_bytes) {
    std::memset(weights.data(), 0, weights.size());
    for (int64_t row = 0; row < output_rows; ++row) {
      for (int64_t tap = 0; tap < source.layout.taps; ++tap) {
        const int64_t y = row * height.stride + tap / width.kernel;
        const int64_t first = ((row * planes + y / plane_rows) * width.kernel + tap % width.kernel) * parts;
        pack_tap(source, tap, first * block_channels * plane_rows + y % plane_rows);
      }
    }
  }

  Task make_task(const WindowGeometry& geometry, const WindowViews& views) const override;
  auto select_kernel() const {
    const kernels::Int8PathKernels& path =
        input.conversion.size == 1 ? kernels.int8.dot_product_path : kernels.int8.int16_path;
    return uses_3x3_kernel ? path.depthwise_3x3 : path.depthwise;
  }

  const kernels::Kernels& kernels;
  InputConversion input;
  int32_t padding;
  Int8Epilogue epilogue;
  int64_t plane_rows;
  int64_t planes;
  int64_t parts;
  bool uses_3x3_kernel;
  int64_t output_rows;
  int64_t block_channels;
  int64_t weights_stride;
  AlignedBuffer weights;  // [block][output row][plane][kernel column][part][channel][plane row]

 private:
  void pack_tap(const Int8GemmSource& source, int64_t tap, int64_t index) const {
    for (int64_t channel = 0; channel < source.layout.n; ++channel, index += plane_rows) {
      if (channel > 0 && (channel & (block_channels - 1)) == 0) index += (weights_stride - block_channels) * plane_rows;
      const int32_t weight = source.get_centered_weight(tap, channel);
      if (input.conversion.size == 2) {
        weights.as<int16_t>()[index] = static_cast<int16_t>(weight);
        continue;
      }
      weights.as<int8_t>()[index] = static_cast<int8_t>(weight / parts);
      if (parts == 2)
        weights.as<int8_t>()[index + block_channels * plane_rows] = static_cast<int8_t>(weight - weight / 2);
    }
  }
};

class Int8DepthwiseKernel final : public Kernel {
 public:
  Int8DepthwiseKernel(const PackedInt8Depthwise& conv, const WindowGeometry& geometry, const WindowViews& views)
      : conv_(conv),
        geometry_(geometry),
        convolve_(conv.select_kernel()),
        output_pixel_bytes_(views.output.layout.strides[1] * static_cast<int64_t>(size_of(views.output.dtype))) {
    const ops::WindowAxis& width = geometry.width;
    // About 32 input pixels per chunk, which keeps the planes well within L1.
    const int64_t chunk_pixels =
        round_up(std::min(ceil_div(32, width.stride), width.output), kernels::depthwise_tile_pixels);
    const int64_t plane_pixels = (chunk_pixels - 1) * width.stride + width.span();
    for (int64_t plane = 0; plane < conv.planes; ++plane) {
      for (int64_t x = 0; x < width.kernel; ++x)
        taps_.insert(taps_.end(), conv.parts, plane * plane_pixels + x * width.dilation);
    }
    base_params_ = {.planes = conv.planes,
                    .conversion = conv.input.conversion,
                    .padding = conv.padding,
                    .channels = geometry.input_channels,
                    .input_width = width.input,
                    .input_pixel_bytes = views.input.layout.strides[1] * conv.input.conversion.source_size,
                    .output_width = width.output,
                    .stride = width.stride,
                    .pad = width.pad_begin,
                    .span = width.span(),
                    .chunk_pixels = chunk_pixels,
                    .taps = taps_.data(),
                    .tap_count = std::ssize(taps_),
                    .weights = conv.weights.as<int32_t>(),
                    .weights_stride = conv.weights_stride,
                    .bias = conv.epilogue.bias()};
    inputs_offset_ =
        conv.uses_3x3_kernel ? 0 : checked_mul(conv.planes * plane_pixels, conv.block_channels * kernels::lane_bytes);
    acc_offset_ =
        inputs_offset_ + round_up(conv.planes * conv.plane_rows * int64_t{sizeof(std::byte*)}, buffer_alignment);
  }

  int64_t scratch_bytes() const {
    return acc_offset_ + conv_.epilogue.scratch_bytes(geometry_.width.output, geometry_.input_channels);
  }

  Range get_input_row_range(size_t /*input*/, Range rows) const override { return geometry_.get_input_row_range(rows); }

  void run(const KernelArgs& args, Range rows, Range /*column_blocks*/) const override {
    const ops::WindowAxis& height = geometry_.height;
    const kernels::RowBuffer input = args.input_rows(0);
    const kernels::RowBuffer output = args.output_rows();
    auto* scratch = args.scratch<std::byte>();
    auto** inputs = reinterpret_cast<const std::byte**>(scratch + inputs_offset_);
    kernels::Int8DepthwiseParams params = base_params_;
    params.inputs = inputs;
    params.scratch = args.scratch<int32_t>();
    for (int64_t row = rows.begin; row < rows.end; row += params.output_rows) {
      const int64_t y = row % height.output;
      const int64_t image_first_row = row / height.output * height.input;
      params.output_rows = std::min({conv_.output_rows, rows.end - row, height.output - y});
      const int64_t required_rows = (params.output_rows - 1) * height.stride + height.kernel;
      for (int64_t i = 0; i < conv_.planes * conv_.plane_rows; ++i) {
        const int64_t input_row = y * height.stride - height.pad_begin + i * height.dilation;
        inputs[i] = i < required_rows && input_row >= 0 && input_row < height.input
                        ? input.at<std::byte>(image_first_row + input_row)
                        : nullptr;
      }
      params.outputs[1] = output.at<std::byte>(row + params.output_rows - 1);
      conv_.epilogue.compute_output(output.at<std::byte>(row), output_pixel_bytes_, params.output_width, 0,
                                    params.channels, 1, scratch + acc_offset_,
                                    [&](int64_t /*block*/, const kernels::QuantizedOutput& destination) {
                                      params.outputs[0] = destination.data;
                                      params.output_pixel_bytes = destination.stride_bytes;
                                      params.requantizer = destination.requantizer;
                                      convolve_(params);
                                    });
    }
  }

 private:
  const PackedInt8Depthwise& conv_;
  WindowGeometry geometry_;
  void (*convolve_)(const kernels::Int8DepthwiseParams& rows);
  int64_t output_pixel_bytes_;
  std::vector<int64_t> taps_;
  kernels::Int8DepthwiseParams base_params_;  // The fields shared by all calls.
  int64_t inputs_offset_;
  int64_t acc_offset_;
};

Task PackedInt8Depthwise::make_task(const WindowGeometry& geometry, const WindowViews& views) const {
  auto kernel = std::make_unique<Int8DepthwiseKernel>(*this, geometry, views);
  Task task = views.make_task("conv.depthwise.integer", geometry);
  const int64_t vectors = task.rows * geometry.width.output * ceil_div(geometry.input_channels, kernels.lanes);
  task.row_multiple = task.min_efficient_rows = output_rows;
  task.cycles = vectors * (planes * (geometry.width.kernel * parts + 2 * geometry.width.stride) / 2 + 2);
  task.weight_bytes = static_cast<int64_t>(weights.size());
  task.scratch_bytes = kernel->scratch_bytes();
  task.kernel = std::move(kernel);
  return task;
}

}  // namespace

std::unique_ptr<PackedInt8Weights> pack_int8_depthwise(const Int8GemmSource& source, const ops::WindowAxis& height,
                                                       const ops::WindowAxis& width, const kernels::Kernels& kernels) {
  return std::make_unique<PackedInt8Depthwise>(source, height, width, count_int8_weight_terms(source, kernels),
                                               kernels);
}

}  // namespace intarsia::cpu
