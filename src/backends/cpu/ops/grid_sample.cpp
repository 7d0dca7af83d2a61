#include "ops/vision/grid_sample.h"

#include <algorithm>
#include <cmath>

#include "backends/cpu/lowering.h"
#include "base/checked_math.h"
#include "kernels/resize/resize.h"
#include "ops/shape/transpose.h"

namespace intarsia::cpu {
namespace {

constexpr int64_t points_per_block = 64;

/// Bilinear sampling of an NHWC tensor at a grid of [N, points, 2]. Each task row is one image.
class GridSampleKernel final : public Kernel {
 public:
  GridSampleKernel(const ops::GridSample& op, const Task& task, const kernels::Kernels& kernels)
      : op_(op),
        interpolate_(kernels.resize.interpolate),
        image_(task.inputs[0].layout),
        point_count_(task.inputs[1].layout.shape[1]),
        point_stride_(task.inputs[1].layout.strides[1]) {}

  void run(const KernelArgs& args, Range rows, Range column_blocks) const override {
    const int64_t channels = image_.shape[3];
    std::fill_n(args.scratch<float>(), channels, 0.0F);
    int64_t offsets[points_per_block][4];
    float weights[points_per_block][4];
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      const auto* image = args.input_rows(0).at<float>(row);
      const auto zero_offset = reinterpret_cast<intptr_t>(args.scratch<float>()) - reinterpret_cast<intptr_t>(image);
      for (int64_t block = column_blocks.begin; block < column_blocks.end; ++block) {
        const int64_t first = block * points_per_block;
        const int64_t count = std::min(point_count_ - first, points_per_block);
        for (int64_t i = 0; i < count; ++i) {
          const float* point = args.input_rows(1).at<float>(row) + (first + i) * point_stride_;
          const Neighbors vertical = find_neighbors(point[1], 1);
          const Neighbors horizontal = find_neighbors(point[0], 2);
          for (int tap = 0; tap < 4; ++tap) {
            const bool inside = vertical.inside[tap / 2] && horizontal.inside[tap % 2];
            offsets[i][tap] = inside ? vertical.offset_bytes[tap / 2] + horizontal.offset_bytes[tap % 2] : zero_offset;
            weights[i][tap] = vertical.weight[tap / 2] * horizontal.weight[tap % 2];
          }
        }
        interpolate_({image, offsets[0], weights[0], 4, count, channels,
                      args.output_rows().at<float>(row) + first * channels, channels});
      }
    }
  }

 private:
  struct Neighbors {
    int64_t offset_bytes[2] = {};
    float weight[2] = {};
    bool inside[2] = {};
  };

  Neighbors find_neighbors(float coordinate, size_t axis) const {
    if (!std::isfinite(coordinate)) return {};
    const int64_t dim_size = image_.shape[axis];
    const auto size = static_cast<double>(dim_size);
    const double normalized = (double{coordinate} + 1) / 2;
    // Offset to be non-negative, so that truncation equals floor.
    const double shifted =
        std::clamp(op_.align_corners ? normalized * (size - 1) : normalized * size - 0.5, -2.0, size) + 2;
    const auto integer_part = static_cast<int64_t>(shifted);
    const double fractional_part = shifted - static_cast<double>(integer_part);
    Neighbors result{.weight = {static_cast<float>(1 - fractional_part), static_cast<float>(fractional_part)}};
    for (int side = 0; side < 2; ++side) {
      const int64_t index = integer_part - 2 + side;
      const int64_t nearest = std::clamp<int64_t>(index, 0, dim_size - 1);
      result.offset_bytes[side] = nearest * image_.strides[axis] * int64_t{sizeof(float)};
      result.inside[side] = index == nearest || op_.padding == ops::GridPadding::border;
    }
    return result;
  }

  ops::GridSample op_;
  void (*interpolate_)(const kernels::InterpolateParams&);
  Layout image_;
  int64_t point_count_, point_stride_;
};

void lower_grid_sample(const ShapedNode& node, Lowering& lowering) {
  const TensorType& x = lowering.type(node.inputs[0]);
  const TensorType& grid = lowering.type(node.inputs[1]);
  if (x.dtype != DataType::float32 || grid.dtype != x.dtype || x.rank() != 4 || x.element_count() == 0) {
    return lowering.add_reference_task(node);
  }
  const int64_t points = grid.shape[1] * grid.shape[2];
  BufferView image = lowering.input(node.inputs[0]);
  image.layout = image.layout.permute_axes(ops::Transpose::to_channels_last(4).permutation);
  BufferView result = lowering.allocate_temporary(x.dtype, {x.shape[0], grid.shape[1], grid.shape[2], x.shape[1]});
  Task task{.name = "grid_sample",
            .inputs = {lowering.ensure_layout(image, image.layout.shape),
                       lowering.input(node.inputs[1], {x.shape[0], points, 2})},
            .outputs = {result},
            .rows = x.shape[0],
            .column_blocks = ceil_div(points, points_per_block),
            .cycles = x.shape[0] * points * (30 + x.shape[1] / 2),
            .scratch_bytes = x.shape[1] * int64_t{sizeof(float)}};
  task.kernel = std::make_unique<GridSampleKernel>(*node.node->op.as<ops::GridSample>(), task, lowering.kernels());
  lowering.add_task(std::move(task));
  result.layout = result.layout.permute_axes(ops::Transpose::to_channels_first(4).permutation);
  lowering.set_view(node.outputs[0], std::move(result));
}

bool supports_grid_sample(const Node& node) {
  const auto* op = node.op.as<ops::GridSample>();
  return op && op->mode == ops::ResizeMode::linear && op->padding != ops::GridPadding::reflection &&
         node.inputs[0]->type.dtype == DataType::float32;
}

}  // namespace

extern constinit const KernelRegistration grid_sample_registration = {supports_grid_sample,
                                                                      make_stateless_op_kernel<lower_grid_sample>};

}  // namespace intarsia::cpu
