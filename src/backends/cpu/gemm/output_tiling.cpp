#include "backends/cpu/gemm/output_tiling.h"

#include <algorithm>

#include "base/checked_math.h"

namespace intarsia::cpu {
namespace {

// Weights up to this size stay in L2, so row blocks are sized for L1.
constexpr int64_t resident_weight_bytes = 384 << 10;
constexpr int64_t small_block_bytes = 24 << 10;
// Larger weights are reloaded from L3 or memory once per block, so blocks are sized for L2.
constexpr int64_t large_block_bytes = 384 << 10;
constexpr int64_t min_block_pixels = 48;

bool has_uniform_pixel_stride(const Layout& layout) {
  return layout.shape[0] == 1 || layout.strides[0] == layout.shape[1] * OutputTiling::get_pixel_stride(layout);
}

}  // namespace

bool OutputTiling::can_read_in_place(const WindowGeometry& geometry, const BufferView& input) {
  const auto is_in_bounds = [](const ops::WindowAxis& axis) {
    return axis.pad_begin == 0 && (axis.output - 1) * axis.stride + axis.span() <= axis.input;
  };
  return geometry.height.kernel == 1 && is_in_bounds(geometry.height) && is_in_bounds(geometry.width) &&
         (geometry.width.kernel == 1 || input.layout.strides[1] == geometry.input_channels);
}

std::optional<Staging> OutputTiling::make_padding_staging(const WindowGeometry& geometry, const BufferView& input) {
  return can_read_in_place(geometry, input) ? std::nullopt : std::optional(Staging(geometry, input));
}

bool OutputTiling::is_cache_resident(int64_t weight_bytes) { return weight_bytes <= resident_weight_bytes; }

OutputTiling::OutputTiling(const WindowGeometry& geometry, const WindowViews& views, std::optional<Staging> staging,
                           int64_t weight_bytes, int64_t block_pixels)
    : geometry_(geometry),
      staging_(staging),
      weight_bytes_(weight_bytes),
      are_weights_resident_(is_cache_resident(weight_bytes)),
      has_residual_(views.residual),
      spans_images_(!staging && geometry.height.output * geometry.height.stride == geometry.height.input),
      row_stride_(staging ? staging->row_stride() : views.input.layout.strides[0]),
      pixel_stride_(staging ? geometry.input_channels : views.input.layout.strides[1]) {
  const ops::WindowAxis& height = geometry.height;
  const ops::WindowAxis& width = geometry.width;
  lhs_layout_.outer_stride = height.stride * row_stride_;
  lhs_layout_.stride = width.output == 1 ? lhs_layout_.outer_stride : width.stride * pixel_stride_;
  if (lhs_layout_.outer_stride != width.output * lhs_layout_.stride) lhs_layout_.inner_count = width.output;

  if (has_uniform_pixel_stride(views.output.layout) &&
      (!views.residual || has_uniform_pixel_stride(views.residual->layout))) {
    const int64_t block_bytes = are_weights_resident_ ? small_block_bytes : large_block_bytes;
    // Narrower element types are also counted as floats: they reach full speed with the same number of rows.
    const int64_t pixel_bytes =
        geometry.input_channels * int64_t{sizeof(float)} * (staging ? height.stride * width.stride : 1);
    if (block_pixels == 0) block_pixels = std::max(block_bytes / pixel_bytes, min_block_pixels);
    const int64_t max_rows = ceil_div(block_pixels, width.output);
    const int64_t total_rows = spans_images_ ? geometry.output_rows() : height.output;
    block_rows_ = ceil_div(total_rows, ceil_div(total_rows, max_rows));
  }
}

int64_t OutputTiling::get_tap_offset(int64_t tap) const {
  const ops::WindowAxis& width = geometry_.width;
  return tap / width.kernel * geometry_.height.dilation * row_stride_ +
         tap % width.kernel * width.dilation * pixel_stride_;
}

Task OutputTiling::make_task(std::string_view name, const WindowViews& views,
                             const kernels::GemmKernels& kernels) const {
  Task task = views.make_task(name, geometry_);
  task.row_multiple = ceil_div(kernels.mr, geometry_.width.output);
  // Each call reads all the weights, and larger weights come from a slower cache level.
  const int64_t efficient_pixels = weight_bytes_ <= (64 << 10) ? 24 : weight_bytes_ <= (1 << 20) ? 48 : 192;
  task.min_efficient_rows = ceil_div(efficient_pixels, geometry_.width.output);
  task.weight_bytes = weight_bytes_;
  return task;
}

const std::byte* OutputTiling::prepare_block(const KernelArgs& args, int64_t row, int64_t& end) const {
  const kernels::RowBuffer input = args.input_rows(0);
  const ops::WindowAxis& height = geometry_.height;
  const int64_t y = row % height.output;
  end = args.output_rows().get_contiguous_end(row, std::min(row + block_rows_, end));
  if (has_residual_) end = args.input_rows(1).get_contiguous_end(row, end);
  if (!spans_images_) end = std::min(end, row - y + height.output);
  if (staging_) {
    staging_->copy_rows(input, {row, end}, args.scratch<std::byte>());
    return args.scratch<std::byte>();
  }
  const int64_t first = row / height.output * height.input + y * height.stride;
  end = row + ceil_div(input.get_contiguous_end(first, first + (end - row) * height.stride) - first, height.stride);
  return input.at<std::byte>(first);
}

}  // namespace intarsia::cpu
