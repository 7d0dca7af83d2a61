// 2-D Winograd convolution for 3x3 kernels: F(2x2, 3x3) and F(4x4, 3x3).

#include "kernels/conv/winograd.h"

#include <algorithm>
#include <array>

#include "backends/cpu/conv/algorithm.h"
#include "backends/cpu/gemm/k_blocking.h"
#include "base/checked_math.h"

namespace intarsia::cpu {
namespace {

// Each block reads all the weights, so it needs enough tiles to amortize that, and few enough to stay in cache.
constexpr int64_t max_block_tiles = 18;
// Weights per tap. Smaller filters occupy under 576 KiB when transformed at load, which is then faster.
constexpr int64_t min_compact_weights = 64 * 64 + 1;

int64_t get_point_count(const kernels::WinogradTransforms& transforms) {
  return (transforms.size + 2) * (transforms.size + 2);
}

/// The tile size, and whether the filter is stored untransformed (`is_compact`).
struct Variant {
  std::string_view name;
  kernels::WinogradTransforms kernels::WinogradKernels::* tile;
  bool is_compact;
};

constexpr Variant variant_2x2 = {"conv.winograd2", &kernels::WinogradKernels::f2x2, false};
constexpr Variant variant_4x4 = {"conv.winograd4", &kernels::WinogradKernels::f4x4, false};
constexpr Variant variant_compact = {"conv.winograd4_compact", &kernels::WinogradKernels::f4x4, true};

class WinogradConv final : public Kernel {
 public:
  WinogradConv(const WindowGeometry& geometry, const WindowViews& views, const Variant& variant,
               const PackedMatrix& weights, const Activation& activation, const kernels::Kernels& kernels)
      : geometry_(geometry),
        transforms_(kernels.winograd.*variant.tile),
        weights_(weights),
        activation_(activation),
        kernels_(kernels),
        is_compact_(variant.is_compact),
        has_residual_(views.residual),
        k_blocks_(weights.panels()[0].width) {
    const int64_t horizontal_tiles = ceil_div(geometry.width.output, transforms_.size);
    const int64_t vertical_tiles = geometry.batch_size * ceil_div(geometry.height.output, transforms_.size);
    tiles_per_run_ = ceil_div(horizontal_tiles, ceil_div(horizontal_tiles, max_block_tiles));
    runs_per_block_ = ceil_div(vertical_tiles, ceil_div(vertical_tiles, max_block_tiles / tiles_per_run_));

    input_.width = geometry.width.input;
    input_.pixel_stride = views.input.layout.strides[1];
    input_.channels = geometry.input_channels;
    output_.pixel_stride = views.output.layout.strides[1];
    output_.residual_pixel_stride = views.residual ? views.residual->layout.strides[1] : 0;
    output_.clamp = activation.clamp_range();
    k_blocks_.append(0, geometry.input_channels);
    lay_out_scratch(runs_per_block_ * tiles_per_run_);
  }

  int64_t scratch_bytes() const { return scratch_floats_ * int64_t{sizeof(float)}; }
  int64_t block_rows() const { return runs_per_block_ * transforms_.size; }

  Range get_input_row_range(size_t input, Range rows) const override {
    return input == 0 ? geometry_.get_input_row_range(rows, transforms_.size) : rows;
  }

  void run(const KernelArgs& args, Range rows, Range column_blocks) const override {
    const int64_t run_width = tiles_per_run_ * transforms_.size;
    std::array<TileRun, max_block_tiles> tile_runs;
    int64_t count = 0;
    for (int64_t row = rows.begin; row < rows.end;) {
      const Range tile_rows = geometry_.get_tile_rows(row, transforms_.size);
      for (int64_t x = 0; x < geometry_.width.output; x += run_width) {
        tile_runs[count++] = {tile_rows.begin,
                              {row, std::min(tile_rows.end, rows.end)},
                              x,
                              std::min(run_width, geometry_.width.output - x)};
        if (count < runs_per_block_) continue;
        run_block(args, std::span(tile_runs).first(count), column_blocks);
        count = 0;
      }
      row = tile_rows.end;
    }
    if (count > 0) run_block(args, std::span(tile_runs).first(count), column_blocks);
  }

 private:
  /// Horizontally adjacent tiles. The tile grid is fixed per image, so results are bit-exact for any row partition.
  struct TileRun {
    int64_t first_row;
    Range output_range;
    int64_t x;
    int64_t width;
  };

  /// The scratch buffer holds one panel's GEMM outputs, followed by the transformed inputs.
  void lay_out_scratch(int64_t tile_count) {
    const int64_t lanes = kernels_.lanes;
    const int64_t points = get_point_count(transforms_);
    const int64_t channels = round_up(input_.channels, lanes);
    if (is_compact_) {
      input_.strides =
          output_.strides = {.point = lanes, .tile = points * lanes, .vector = tile_count * points * lanes};
      input_offset_ = output_.strides.vector;
      scratch_floats_ = input_offset_ + tile_count * points * channels;
      return;
    }
    // An odd number of vectors avoids cache set conflicts between the points, which a transform accesses in sequence.
    const int64_t width = weights_.panels()[0].width;
    input_.strides = {.point = (tile_count * channels) | lanes, .tile = channels, .vector = lanes};
    output_.strides = {.point = (tile_count * width) | lanes, .tile = width, .vector = lanes};
    // With one panel, each point is read once, so the GEMM outputs can overwrite the points already consumed.
    const int64_t overlap = weights_.panels().size() == 1 ? std::min(input_.strides.point, output_.strides.point) : 0;
    input_offset_ = points * output_.strides.point - (points - 1) * overlap;
    scratch_floats_ = input_offset_ + points * input_.strides.point;
  }

  void run_block(const KernelArgs& args, std::span<const TileRun> tile_runs, Range column_blocks) const {
    float* products = args.scratch<float>();
    float* points = products + input_offset_;
    int64_t tile_count = 0;
    for (const TileRun& tile_run : tile_runs)
      tile_count += transform_input(args, tile_run, points + tile_count * input_.strides.tile);
    for (const PackedMatrix::Panel& panel : weights_.panels().subspan(column_blocks.begin, column_blocks.size())) {
      multiply(points, tile_count, panel, products);
      const float* tile = products;
      for (const TileRun& tile_run : tile_runs) {
        transform_output(args, tile_run, panel, tile);
        tile += ceil_div(tile_run.width, transforms_.size) * output_.strides.tile;
      }
    }
  }

  void multiply(const float* points, int64_t tile_count, const PackedMatrix::Panel& panel, float* products) const {
    if (is_compact_)
      return kernels_.winograd.multiply_compact(
          {points, input_.strides.vector, tile_count, input_.channels, panel.weights, products});
    kernels::GemmParams gemm{.a_layout = {.count = tile_count, .stride = input_.strides.tile},
                             .n = panel.width,
                             .c_stride = output_.strides.tile};
    for (int64_t point = 0; point < get_point_count(transforms_); ++point) {
      gemm.a = points + point * input_.strides.point;
      gemm.packed_b = panel.weights + point * input_.channels * panel.width;
      gemm.c = products + point * output_.strides.point;
      k_blocks_.multiply(gemm, panel.width, true, kernels_.gemm);
    }
  }

  /// Returns the number of tiles.
  int64_t transform_input(const KernelArgs& args, const TileRun& tile_run, float* points) const {
    const ops::WindowAxis& height = geometry_.height;
    const kernels::RowBuffer image = args.input_rows(0);
    const int64_t image_first_row = tile_run.first_row / height.output * height.input;
    kernels::WinogradInputParams input = input_;
    for (int i = 0; i < transforms_.size + 2; ++i) {
      const int64_t y = tile_run.first_row % height.output - height.pad_begin + i;
      if (y >= 0 && y < height.input) input.rows[i] = image.at<float>(image_first_row + y);
    }
    input.pad = geometry_.width.pad_begin - tile_run.x;
    input.tile_count = ceil_div(tile_run.width, transforms_.size);
    input.points = points;
    transforms_.transform_input(input);
    return input.tile_count;
  }

  void transform_output(const KernelArgs& args, const TileRun& tile_run, const PackedMatrix::Panel& panel,
                        const float* products) const {
    kernels::WinogradOutputParams output = output_;
    output.points = products;
    output.channels = panel.column_count;
    output.width = tile_run.width;
    output.bias = panel.bias;
    for (int64_t row = tile_run.output_range.begin; row < tile_run.output_range.end; ++row) {
      output.rows[row - tile_run.first_row] =
          args.output_rows().at<float>(row) + tile_run.x * output.pixel_stride + panel.first_column;
      if (!has_residual_) continue;
      output.residual_rows[row - tile_run.first_row] =
          args.input_rows(1).at<float>(row) + tile_run.x * output.residual_pixel_stride + panel.first_column;
    }
    transforms_.transform_output(output);
    if (!activation_.has_post_op()) return;
    for (float* row : output.rows) {
      if (row) activation_.apply_post_op(row, tile_run.width, panel.column_count, output.pixel_stride);
    }
  }

  WindowGeometry geometry_;
  const kernels::WinogradTransforms& transforms_;
  const PackedMatrix& weights_;
  const Activation& activation_;
  const kernels::Kernels& kernels_;
  bool is_compact_;
  bool has_residual_;
  int64_t tiles_per_run_;
  int64_t runs_per_block_;
  int64_t input_offset_;
  int64_t scratch_floats_;
  KBlocks k_blocks_;
  kernels::WinogradInputParams input_;  // The fields shared by all tile runs.
  kernels::WinogradOutputParams output_;
};

template <const Variant& Kind>
std::optional<int64_t> estimate_winograd_cycles(const WindowGeometry& geometry, const kernels::Kernels& kernels) {
  const auto is_supported_axis = [](const ops::WindowAxis& axis) {
    return axis.kernel == 3 && axis.stride == 1 && axis.dilation == 1;
  };
  if (geometry.groups != 1 || !is_supported_axis(geometry.height) || !is_supported_axis(geometry.width))
    return std::nullopt;
  const int64_t weights = geometry.input_channels * geometry.output_channels;
  if (Kind.is_compact && (!kernels.winograd.multiply_compact || weights < min_compact_weights)) return std::nullopt;
  const kernels::WinogradTransforms& transforms = kernels.winograd.*Kind.tile;
  const int64_t tile_count = geometry.batch_size * ceil_div(geometry.height.output, transforms.size) *
                             ceil_div(geometry.width.output, transforms.size);
  const int64_t channels = geometry.input_channels;
  const int64_t vectors = ceil_div(geometry.output_channels, kernels.lanes);
  // Each group of four tiles also transforms the filter, which costs as much as 1.7 tiles.
  const int64_t multiply_cycles = Kind.is_compact
                                      ? (tile_count * 10 + ceil_div(tile_count, 4) * 17) * (channels + 2) * vectors / 20
                                      : estimate_gemm_cycles(tile_count, channels, vectors * kernels.lanes, kernels);
  return get_point_count(transforms) *
         (multiply_cycles + 3 * tile_count * (ceil_div(channels, kernels.lanes) + vectors));
}

template <const Variant& Kind>
PackedMatrix pack_for_winograd(const WindowGeometry& /*geometry*/, const WeightSource& source,
                               const kernels::Kernels& kernels) {
  WeightSource adjusted_source = source;
  adjusted_source.contiguous_k = 1;
  if (Kind.is_compact) {
    adjusted_source.taps = 1;
    adjusted_source.nr = kernels.lanes;
    return {adjusted_source, kernels};
  }
  const kernels::WinogradTransforms& transforms = kernels.winograd.*Kind.tile;
  const auto transform = [&](const float* taps, int64_t count, float* points) {
    transforms.transform_filter(taps, count, points);
  };
  return {adjusted_source, kernels, PackedMatrix::Transform{get_point_count(transforms), transform}};
}

template <const Variant& Kind>
Task make_winograd_task(const WindowGeometry& geometry, const WindowViews& views, const PackedMatrix& weights,
                        const Activation& activation, const kernels::Kernels& kernels) {
  auto kernel = std::make_unique<WinogradConv>(geometry, views, Kind, weights, activation, kernels);
  Task task = views.make_task(Kind.name, geometry);
  task.column_blocks = std::ssize(weights.panels());
  task.row_multiple = (kernels.winograd.*Kind.tile).size;
  task.min_efficient_rows = kernel->block_rows();
  task.cycles = estimate_winograd_cycles<Kind>(geometry, kernels).value();
  task.weight_bytes = weights.bytes();
  task.scratch_bytes = kernel->scratch_bytes();
  task.kernel = std::move(kernel);
  return task;
}

template <const Variant& Kind>
constexpr GemmAlgorithm winograd_algorithm = {estimate_winograd_cycles<Kind>,
                                              pack_as_matrix<pack_for_winograd<Kind>, make_winograd_task<Kind>>};

}  // namespace

constinit const GemmAlgorithm compact_winograd_algorithm = winograd_algorithm<variant_compact>;
constinit const GemmAlgorithm winograd_2x2_algorithm = winograd_algorithm<variant_2x2>;
constinit const GemmAlgorithm winograd_4x4_algorithm = winograd_algorithm<variant_4x4>;

}  // namespace intarsia::cpu
