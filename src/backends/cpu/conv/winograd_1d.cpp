// 1-D Winograd convolution along the height, for kernels of height 3 to 7 and any width. A tile of 9 - height output
// rows needs eight GEMMs over whole rows. With a vertical stride s, s consecutive input rows are merged into one, which
// divides the effective kernel height by s.

#include <algorithm>
#include <array>

#include "backends/cpu/conv/algorithm.h"
#include "backends/cpu/gemm/k_blocking.h"
#include "backends/cpu/gemm/staging.h"
#include "base/checked_math.h"
#include "kernels/conv/winograd.h"

namespace intarsia::cpu {
namespace {

using kernels::winograd_1d_points;
using TransformMatrix = std::array<float, size_t{winograd_1d_points} * winograd_1d_points>;

// The eighth point is infinity. These values keep the powers, and hence the rounding error, small.
constexpr std::array<double, winograd_1d_points - 1> finite_points = {0, 1, -1, 2, -2, 0.5, -0.5};
// This point has coefficient 1 in every output, so the bias is added to its GEMM.
constexpr int point_one = 1;
// Eight rows of transformed inputs and eight rows of GEMM outputs must fit in L2.
constexpr int64_t max_row_bytes = 32 << 10;
constexpr int64_t block_pixels = 32;

/// Row p evaluates a polynomial with `term_count` coefficients at point p.
constexpr TransformMatrix make_evaluation_matrix(int64_t term_count) {
  TransformMatrix matrix{};
  for (size_t p = 0; p < finite_points.size(); ++p) {
    double power = 1;
    for (int64_t i = 0; i < term_count; ++i, power *= finite_points[p])
      matrix[p * winograd_1d_points + i] = static_cast<float>(power);
  }
  matrix[(winograd_1d_points - 1) * winograd_1d_points + term_count - 1] = 1;
  return matrix;
}

/// Row p holds the coefficients of the product of (x - q) over the finite points q other than p.
constexpr TransformMatrix input_matrix = [] {
  TransformMatrix matrix{};
  for (size_t p = 0; p < winograd_1d_points; ++p) {
    float* row = &matrix[p * winograd_1d_points];
    row[0] = 1;
    for (size_t q = 0; q < finite_points.size(); ++q) {
      for (int i = winograd_1d_points - 1; i >= 0 && q != p; --i)
        row[i] = (i > 0 ? row[i - 1] : 0) - static_cast<float>(finite_points[q]) * row[i];
    }
  }
  return matrix;
}();

TransformMatrix make_filter_matrix(int64_t height) {
  TransformMatrix matrix = make_evaluation_matrix(height);
  for (size_t p = 0; p < finite_points.size(); ++p) {
    double distances = 1;
    for (size_t q = 0; q < finite_points.size(); ++q) distances *= q == p ? 1 : finite_points[p] - finite_points[q];
    for (int64_t i = 0; i < height; ++i)
      matrix[p * winograd_1d_points + i] = static_cast<float>(matrix[p * winograd_1d_points + i] / distances);
  }
  return matrix;
}

TransformMatrix make_output_matrix(int64_t outputs) {
  TransformMatrix matrix = make_evaluation_matrix(outputs);
  for (int i = 0; i < winograd_1d_points; ++i) {
    for (int j = 0; j < i; ++j) std::swap(matrix[i * winograd_1d_points + j], matrix[j * winograd_1d_points + i]);
  }
  return matrix;
}

int64_t get_effective_kernel_height(const WindowGeometry& geometry) {
  return ceil_div(geometry.height.kernel, geometry.height.stride);
}

int64_t get_tile_height(const WindowGeometry& geometry) {
  return winograd_1d_points + 1 - get_effective_kernel_height(geometry);
}

/// Zero-pads the kernel height to a multiple of the stride.
WindowGeometry pad_kernel_to_stride(WindowGeometry geometry) {
  geometry.height.kernel = get_effective_kernel_height(geometry) * geometry.height.stride;
  return geometry;
}

class Winograd1dConv final : public Kernel {
 public:
  Winograd1dConv(const WindowGeometry& geometry, const WindowViews& views, const PackedMatrix& weights,
                 const Activation& activation, const kernels::Kernels& kernels)
      : geometry_(geometry),
        weights_(weights),
        activation_(activation),
        kernels_(kernels),
        tile_height_(get_tile_height(geometry)),
        output_matrix_(make_output_matrix(tile_height_)),
        staging_(geometry, views.input),
        k_blocks_(weights.panels()[0].width, weights.kr()),
        output_stride_(views.output.layout.strides[1]),
        residual_stride_(views.residual ? std::optional(views.residual->layout.strides[1]) : std::nullopt) {
    const ops::WindowAxis& width = geometry.width;
    const int64_t channels = geometry.input_channels;
    for (int64_t tap = 0; tap < geometry.height.stride * width.kernel; tap += weights.contiguous_k() / channels) {
      k_blocks_.append(tap / width.kernel * staging_.row_stride() + tap % width.kernel * width.dilation * channels,
                       weights.contiguous_k());
    }
    const int64_t tile_count = ceil_div(geometry.height.output, tile_height_);
    block_tiles_ = ceil_div(tile_count, ceil_div(tile_count, ceil_div(block_pixels, width.output)));
    // An odd number of vectors avoids cache set conflicts between the eight points.
    point_stride_ = round_up(block_tiles_ * merged_row_length(), kernels.lanes) | kernels.lanes;
    product_stride_ =
        round_up(block_tiles_ * width.output * weights.panels()[0].column_count, kernels.lanes) | kernels.lanes;
  }

  int64_t block_rows() const { return block_tiles_ * tile_height_; }
  /// The transformed inputs, followed by a region shared by the staged rows and the GEMM outputs.
  int64_t scratch_bytes() const {
    constexpr int64_t all_points_bytes = winograd_1d_points * sizeof(float);
    return point_stride_ * all_points_bytes +
           std::max(product_stride_ * all_points_bytes, staging_.get_scratch_bytes(block_rows()));
  }

  Range get_input_row_range(size_t input, Range rows) const override {
    return input == 0 ? geometry_.get_input_row_range(rows, tile_height_) : rows;
  }

  void run(const KernelArgs& args, Range rows, Range column_blocks) const override {
    const int64_t height = geometry_.height.output;
    for (int64_t row = rows.begin; row < rows.end;) {
      const int64_t first_row = geometry_.get_tile_rows(row, tile_height_).begin;
      const Range output_range = {
          row, std::min({first_row + block_rows(), first_row - first_row % height + height, rows.end})};
      const int64_t tile_count = ceil_div(output_range.end - first_row, tile_height_);
      transform_input(args, first_row, tile_count);
      for (const PackedMatrix::Panel& panel : weights_.panels().subspan(column_blocks.begin, column_blocks.size())) {
        multiply(args, tile_count, panel);
        for (int64_t tile = 0; tile < tile_count; ++tile) transform_output(args, first_row, tile, output_range, panel);
      }
      row = output_range.end;
    }
  }

 private:
  int64_t merged_row_length() const { return geometry_.height.stride * staging_.row_stride(); }
  float* get_points(const KernelArgs& args, int64_t point) const {
    return args.scratch<float>() + point * point_stride_;
  }
  float* get_products(const KernelArgs& args, int64_t point) const {
    return get_points(args, winograd_1d_points) + point * product_stride_;
  }

  void transform_input(const KernelArgs& args, int64_t first_row, int64_t tile_count) const {
    float* staged = get_products(args, 0);
    staging_.copy_rows(args.input_rows(0), {first_row, first_row + tile_count * tile_height_},
                       reinterpret_cast<std::byte*>(staged));
    const int64_t length = merged_row_length();
    kernels::RowTransformParams params{.matrix = input_matrix.data(),
                                       .pixel_count = tile_count,
                                       .channels = length,
                                       .input_stride = tile_height_ * length,
                                       .output_stride = length};
    for (int p = 0; p < winograd_1d_points; ++p) {
      params.inputs[p] = staged + p * length;
      params.outputs[p] = get_points(args, p);
    }
    kernels_.winograd.transform_rows(params);
  }

  void multiply(const KernelArgs& args, int64_t tile_count, const PackedMatrix::Panel& panel) const {
    const ops::WindowAxis& width = geometry_.width;
    kernels::GemmParams gemm{.a_layout = {tile_count * width.output, width.stride * geometry_.input_channels,
                                          width.output, merged_row_length()},
                             .n = panel.column_count,
                             .c_stride = panel.column_count};
    for (int p = 0; p < winograd_1d_points; ++p) {
      gemm.a = get_points(args, p);
      gemm.packed_b = panel.weights + p * (weights_.k_size() / winograd_1d_points) * panel.width;
      gemm.bias = p == point_one ? panel.bias : nullptr;
      gemm.c = get_products(args, p);
      k_blocks_.multiply(gemm, panel.width, true, kernels_.gemm);
    }
  }

  void transform_output(const KernelArgs& args, int64_t first_row, int64_t tile, Range output_range,
                        const PackedMatrix::Panel& panel) const {
    const int64_t pixel_count = geometry_.width.output;
    kernels::RowTransformParams params{.matrix = output_matrix_.data(),
                                       .pixel_count = pixel_count,
                                       .channels = panel.column_count,
                                       .input_stride = panel.column_count,
                                       .output_stride = output_stride_,
                                       .residual_stride = residual_stride_.value_or(panel.column_count),
                                       .clamp = activation_.clamp_range()};
    for (int p = 0; p < winograd_1d_points; ++p)
      params.inputs[p] = get_products(args, p) + tile * pixel_count * panel.column_count;
    const int64_t first = first_row + tile * tile_height_;
    for (int64_t row = std::max(first, output_range.begin); row < std::min(first + tile_height_, output_range.end);
         ++row) {
      params.outputs[row - first] = args.output_rows().at<float>(row) + panel.first_column;
      if (residual_stride_) params.residuals[row - first] = args.input_rows(1).at<float>(row) + panel.first_column;
    }
    kernels_.winograd.transform_rows(params);
    if (!activation_.has_post_op()) return;
    for (float* row : params.outputs) {
      if (row) activation_.apply_post_op(row, pixel_count, panel.column_count, output_stride_);
    }
  }

  WindowGeometry geometry_;
  const PackedMatrix& weights_;
  const Activation& activation_;
  const kernels::Kernels& kernels_;
  int64_t tile_height_;
  TransformMatrix output_matrix_;
  Staging staging_;
  KBlocks k_blocks_;
  int64_t output_stride_;
  std::optional<int64_t> residual_stride_;
  int64_t block_tiles_;
  int64_t point_stride_;
  int64_t product_stride_;
};

std::optional<int64_t> estimate_winograd_1d_cycles(const WindowGeometry& geometry, const kernels::Kernels& kernels) {
  const auto& [batch_size, height, width, channels, output_channels, groups] = geometry;
  const int64_t inputs = height.stride * ((width.output - 1) * width.stride + width.span()) * channels;
  const int64_t outputs = width.output * std::min<int64_t>(output_channels, kernels.gemm.nr);
  if (groups != 1 || get_effective_kernel_height(geometry) < 3 ||
      get_effective_kernel_height(geometry) >= winograd_1d_points || height.dilation != 1 ||
      std::max(inputs, outputs) * int64_t{sizeof(float)} > max_row_bytes) {
    return std::nullopt;
  }
  const int64_t tile_count = batch_size * ceil_div(height.output, get_tile_height(geometry));
  // Each transformed row costs eight multiply-adds plus loads and stores: six cycles per vector.
  const int64_t transform_cycles =
      6 * (winograd_1d_points * ceil_div(inputs, kernels.lanes) +
           get_tile_height(geometry) * ceil_div(width.output * output_channels, kernels.lanes)) +
      100;
  return winograd_1d_points * estimate_gemm_cycles(tile_count * width.output, height.stride * width.kernel * channels,
                                                   output_channels, kernels) +
         tile_count * transform_cycles;
}

PackedMatrix pack_for_winograd_1d(const WindowGeometry& geometry, const WeightSource& source,
                                  const kernels::Kernels& kernels) {
  const int64_t stride = geometry.height.stride;
  const TransformMatrix matrix = make_filter_matrix(get_effective_kernel_height(geometry));
  const auto transform = [&](const float* taps, int64_t count, float* planes) {
    kernels::RowTransformParams params{
        .matrix = matrix.data(), .pixel_count = 1, .channels = count * geometry.width.kernel};
    const std::vector<float> zeros(params.channels);
    for (int64_t phase = 0; phase < stride; ++phase) {
      for (int64_t p = 0, row = phase; p < winograd_1d_points; ++p, row += stride) {
        params.inputs[p] = row < geometry.height.kernel ? taps + row * params.channels : zeros.data();
        params.outputs[p] = planes + row * params.channels;
      }
      kernels.winograd.transform_rows(params);
    }
  };
  WeightSource row_source = source;
  row_source.contiguous_k = std::min(source.contiguous_k, geometry.width.kernel * geometry.input_channels);
  return {row_source, kernels, PackedMatrix::Transform{winograd_1d_points * stride * geometry.width.kernel, transform}};
}

Task make_winograd_1d_task(const WindowGeometry& geometry, const WindowViews& views, const PackedMatrix& weights,
                           const Activation& activation, const kernels::Kernels& kernels) {
  auto kernel = std::make_unique<Winograd1dConv>(pad_kernel_to_stride(geometry), views, weights, activation, kernels);
  Task task = views.make_task("conv.winograd_columns", geometry);
  task.column_blocks = std::ssize(weights.panels());
  task.weight_bytes = weights.bytes();
  task.row_multiple = get_tile_height(geometry);
  task.min_efficient_rows = kernel->block_rows();
  task.cycles = estimate_winograd_1d_cycles(geometry, kernels).value();
  task.scratch_bytes = kernel->scratch_bytes();
  task.kernel = std::move(kernel);
  return task;
}

}  // namespace

constinit const GemmAlgorithm winograd_1d_algorithm = {estimate_winograd_1d_cycles,
                                                       pack_as_matrix<pack_for_winograd_1d, make_winograd_1d_task>};

}  // namespace intarsia::cpu
