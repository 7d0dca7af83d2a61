#include "backends/cpu/gemm/implicit_gemm.h"

#include "backends/cpu/gemm/algorithm.h"
#include "backends/cpu/gemm/k_blocking.h"
#include "backends/cpu/gemm/output_tiling.h"
#include "base/checked_math.h"

namespace intarsia::cpu {
namespace {

class ImplicitGemmKernel final : public Kernel {
 public:
  ImplicitGemmKernel(const OutputTiling& tiling, const WindowViews& views, const PackedMatrix& weights,
                     const Activation& activation, const kernels::Kernels& kernels)
      : tiling_(tiling),
        weights_(weights),
        activation_(activation),
        kernels_(kernels.gemm),
        has_residual_(views.residual),
        k_blocks_(weights.panels()[0].width, weights.kr()),
        group_stride_(tiling.geometry().input_channels / tiling.geometry().groups) {
    for (int64_t tap = 0; tap < tiling.geometry().taps(); tap += weights.contiguous_k() / group_stride_) {
      k_blocks_.append(tiling.get_tap_offset(tap), weights.contiguous_k());
    }
    base_params_.a_layout = tiling.lhs_layout();
    base_params_.c_stride = OutputTiling::get_pixel_stride(views.output.layout);
    if (views.residual) base_params_.residual_stride = OutputTiling::get_pixel_stride(views.residual->layout);
    base_params_.clamp = activation.clamp_range();
  }

  Range get_input_row_range(size_t input, Range rows) const override {
    return input == 0 ? tiling_.geometry().get_input_row_range(rows) : rows;
  }

  void run(const KernelArgs& args, Range rows, Range column_blocks) const override {
    tiling_.for_each_block(args, rows, [&](const std::byte* a, int64_t row, int64_t pixel_count, bool prefetch) {
      multiply_block(reinterpret_cast<const float*>(a), pixel_count,
                     has_residual_ ? args.input_rows(1).at<float>(row) : nullptr, args.output_rows().at<float>(row),
                     column_blocks, prefetch);
    });
  }

 private:
  void multiply_block(const float* a, int64_t pixel_count, const float* residual, float* output, Range column_blocks,
                      bool prefetch) const {
    kernels::GemmParams gemm = base_params_;
    gemm.a_layout.count = pixel_count;
    for (const PackedMatrix::Panel& panel : weights_.panels().subspan(column_blocks.begin, column_blocks.size())) {
      gemm.a = a + panel.group * group_stride_;
      gemm.packed_b = panel.weights;
      gemm.bias = panel.bias;
      gemm.n = panel.column_count;
      gemm.c = output + panel.first_column;
      if (residual) gemm.residual = residual + panel.first_column;
      k_blocks_.multiply(gemm, panel.width, prefetch, kernels_);
      if (activation_.has_post_op()) activation_.apply_post_op(gemm.c, gemm.a_layout.count, gemm.n, gemm.c_stride);
    }
  }

  OutputTiling tiling_;
  const PackedMatrix& weights_;
  const Activation& activation_;
  const kernels::GemmKernels& kernels_;
  bool has_residual_;
  KBlocks k_blocks_;
  kernels::GemmParams base_params_;  // The fields shared by all calls.
  int64_t group_stride_;
};

std::optional<int64_t> estimate_implicit_gemm_cycles(const WindowGeometry& geometry, const kernels::Kernels& kernels) {
  const int64_t groups = geometry.groups;
  const int64_t pixel_count = checked_mul(geometry.output_rows(), geometry.width.output);
  const int64_t k_size = geometry.taps() * geometry.input_channels / groups;
  return checked_mul(groups, estimate_gemm_cycles(pixel_count, k_size, geometry.output_channels / groups, kernels));
}

PackedMatrix pack_for_implicit_gemm(const WindowGeometry& /*geometry*/, const WeightSource& source,
                                    const kernels::Kernels& kernels) {
  return {source, kernels};
}

}  // namespace

constinit const GemmAlgorithm implicit_gemm_algorithm = {
    estimate_implicit_gemm_cycles, pack_as_matrix<pack_for_implicit_gemm, make_implicit_gemm_task>};

Task make_implicit_gemm_task(const WindowGeometry& geometry, const WindowViews& views, const PackedMatrix& weights,
                             const Activation& activation, const kernels::Kernels& kernels) {
  const OutputTiling tiling(geometry, views, OutputTiling::make_padding_staging(geometry, views.input),
                            weights.bytes());
  Task task = tiling.make_task(geometry.taps() == 1 ? "gemm" : "conv.dense", views, kernels.gemm);
  task.kernel = std::make_unique<ImplicitGemmKernel>(tiling, views, weights, activation, kernels);
  task.column_blocks = std::ssize(weights.panels());
  task.cycles = estimate_implicit_gemm_cycles(geometry, kernels).value();
  task.scratch_bytes = tiling.scratch_bytes();
  return task;
}

}  // namespace intarsia::cpu
