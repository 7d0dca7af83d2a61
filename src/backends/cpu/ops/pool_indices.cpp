#include "ops/nn/pool_indices.h"

#include <algorithm>

#include "backends/cpu/lowering.h"
#include "backends/cpu/window_geometry.h"

namespace intarsia::cpu {
namespace {

/// Operands are contiguous NHWC tensors. Task rows are the output rows of the whole batch.
class PoolIndicesKernel final : public Kernel {
 public:
  PoolIndicesKernel(const ops::WindowAxis& height, const ops::WindowAxis& width, int64_t channels)
      : height_(height), width_(width), channels_(channels), area_(height.input * width.input) {}

  void run(const KernelArgs& args, Range rows, Range /*column_blocks*/) const override {
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      const int64_t image = row / height_.output * area_ * channels_;
      const ValidTaps vertical(height_, row % height_.output);
      for (int64_t column = 0; column < width_.output; ++column) {
        find_max_indices(args, image, vertical, {width_, column},
                         args.output<int64_t>() + (row * width_.output + column) * channels_);
      }
    }
  }

 private:
  void find_max_indices(const KernelArgs& args, int64_t image, const ValidTaps& vertical, const ValidTaps& horizontal,
                        int64_t* indices) const {
    const int64_t channels = channels_;
    const int64_t area = area_;
    float* max_values = args.scratch<float>();
    bool is_first = true;
    for (int64_t i = 0; i < vertical.count; ++i) {
      for (int64_t j = 0; j < horizontal.count; ++j) {
        const int64_t pixel =
            (vertical.first + i * height_.dilation) * width_.input + horizontal.first + j * width_.dilation;
        const float* values = args.input<float>(0) + image + pixel * channels;
        for (int64_t c = 0; c < channels && is_first; ++c) {
          max_values[c] = values[c];
          indices[c] = image + c * area + pixel;
        }
        for (int64_t c = 0; c < channels && !is_first; ++c) {
          // Branchless, because a branch here is mispredicted half of the time.
          indices[c] += (values[c] > max_values[c]) * (image + c * area + pixel - indices[c]);
          max_values[c] = std::max(max_values[c], values[c]);
        }
        is_first = false;
      }
    }
    if (is_first) std::fill_n(indices, channels, -1);
  }

  ops::WindowAxis height_, width_;
  int64_t channels_, area_;
};

void lower_pool_indices(const ShapedNode& node, Lowering& lowering) {
  const TensorType& x = lowering.type(node.inputs[0]);
  if (x.dtype != DataType::float32 || x.element_count() == 0) return lowering.add_reference_task(node);
  const auto axes = node.node->op.as<ops::PoolIndices>()->pool.resolve_axes(x.shape);
  const int64_t count = lowering.type(node.outputs[0]).element_count();
  lowering.add_task({.name = "pool.indices",
                     .kernel = std::make_unique<PoolIndicesKernel>(axes[0], axes[1], x.shape[3]),
                     .inputs = {lowering.input(node.inputs[0], {x.element_count()})},
                     .outputs = {lowering.output(node.outputs[0], {count})},
                     .rows = x.shape[0] * axes[0].output,
                     .cycles = 8 * count,
                     .scratch_bytes = x.shape[3] * int64_t{sizeof(float)}});
}

bool supports_pool_indices(const Node& node) {
  const auto* op = node.op.as<ops::PoolIndices>();
  return op && !op->column_major && op->pool.kernel.size() == 2 && node.inputs[0]->type.dtype == DataType::float32;
}

}  // namespace

extern constinit const KernelRegistration pool_indices_registration = {supports_pool_indices,
                                                                       make_stateless_op_kernel<lower_pool_indices>};

}  // namespace intarsia::cpu
