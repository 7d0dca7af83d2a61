#include "backends/cpu/conv/depthwise.h"

#include <algorithm>

#include "base/checked_math.h"
#include "kernels/conv/depthwise.h"

namespace intarsia::cpu {
namespace {

class DepthwiseConv final : public Kernel {
 public:
  DepthwiseConv(const WindowGeometry& geometry, const WindowViews& views, const DepthwiseWeights& weights,
                const Activation& activation, const kernels::Kernels& kernels)
      : geometry_(geometry), activation_(activation), has_residual_(views.residual) {
    const ops::WindowAxis& width = geometry.width;
    base_params_ = {.shape = {.channels = geometry.input_channels,
                              .input_width = width.input,
                              .output_width = width.output,
                              .input_pixel_stride = views.input.layout.strides[1],
                              .output_pixel_stride = views.output.layout.strides[1],
                              .kernel_height = geometry.height.kernel,
                              .kernel_width = width.kernel,
                              .stride = width.stride,
                              .dilation = width.dilation,
                              .pad = width.pad_begin},
                    .weights = weights.taps.as<float>(),
                    .bias = weights.bias.as<float>(),
                    .residual_pixel_stride = views.residual ? views.residual->layout.strides[1] : 0,
                    .clamp = activation.clamp_range()};
    kernel_ = kernels.depthwise.select(base_params_.shape);
    if (geometry.height.stride != 1 || geometry.height.dilation != 1) kernel_.max_rows = 1;
  }

  int64_t rows_per_call() const { return kernel_.max_rows; }

  Range get_input_row_range(size_t input, Range rows) const override {
    return input == 0 ? geometry_.get_input_row_range(rows) : rows;
  }

  void run(const KernelArgs& args, Range rows, Range /*column_blocks*/) const override {
    const ops::WindowAxis& height = geometry_.height;
    const kernels::RowBuffer input = args.input_rows(0);
    const kernels::RowBuffer output = args.output_rows();
    const float** inputs = args.scratch<const float*>();
    kernels::DepthwiseParams params = base_params_;
    params.inputs = inputs;
    for (int64_t row = rows.begin; row < rows.end;) {
      const int64_t image_first_row = row / height.output * height.input;
      const int64_t y = row % height.output;
      const int64_t count = std::min({rows_per_call(), rows.end - row, height.output - y});
      for (int64_t r = 0; r < height.kernel + count - 1; ++r) {
        const int64_t source = y * height.stride - height.pad_begin + r * height.dilation;
        inputs[r] = source >= 0 && source < height.input ? input.at<float>(image_first_row + source) : nullptr;
      }
      params.outputs[1] = nullptr;
      for (int64_t i = 0; i < count; ++i, ++row) {
        params.outputs[i] = output.at<float>(row);
        if (has_residual_) params.residuals[i] = args.input_rows(1).at<float>(row);
      }
      kernel_.convolve(params);
      for (int64_t i = 0; i < count && activation_.has_post_op(); ++i) {
        activation_.apply_post_op(params.outputs[i], base_params_.shape.output_width, base_params_.shape.channels,
                                  base_params_.shape.output_pixel_stride);
      }
    }
  }

 private:
  WindowGeometry geometry_;
  const Activation& activation_;
  kernels::DepthwiseKernel kernel_;
  bool has_residual_;
  kernels::DepthwiseParams base_params_;  // The fields shared by all rows.
};

}  // namespace

DepthwiseWeights::DepthwiseWeights(const WeightSource& source, const kernels::Kernels& kernels)
    : bias(round_up(source.n, kernels.lanes) * sizeof(float)) {
  taps = get_or_pack_bytes(source.cache, bias.size() * source.taps, [&](std::byte* dst) {
    for (int64_t c = 0; c < source.n; c += kernels.lanes) {
      kernels.gemm.pack(source.data + c * source.n_stride * sizeof(float), source.taps, source.k_stride,
                        std::min<int64_t>(kernels.lanes, source.n - c), source.n_stride,
                        reinterpret_cast<float*>(dst) + c * source.taps);
    }
  });
  std::memset(bias.data(), 0, bias.size());
  if (source.bias) std::memcpy(bias.data(), source.bias, source.n * sizeof(float));
}

Task make_depthwise_task(const WindowGeometry& geometry, const WindowViews& views, const DepthwiseWeights& weights,
                         const Activation& activation, const kernels::Kernels& kernels) {
  Task task = views.make_task("conv.depthwise", geometry);
  auto kernel = std::make_unique<DepthwiseConv>(geometry, views, weights, activation, kernels);
  task.min_efficient_rows = kernel->rows_per_call();
  task.kernel = std::move(kernel);
  const int64_t vectors = task.rows * geometry.width.output * ceil_div(geometry.input_channels, kernels.lanes);
  task.cycles = vectors * (geometry.taps() / 2 + 4);
  task.weight_bytes = static_cast<int64_t>(weights.taps.bytes.size());
  task.scratch_bytes = (geometry.height.kernel + 1) * int64_t{sizeof(float*)};
  return task;
}

}  // namespace intarsia::cpu
