#include "ops/linalg/matmul.h"

#include <algorithm>

#include "backends/cpu/gemm/algorithm.h"
#include "backends/cpu/gemm/epilogue.h"
#include "backends/cpu/gemm/k_blocking.h"
#include "backends/cpu/gemm/matmul_operands.h"
#include "base/checked_math.h"

namespace intarsia::cpu {
namespace {

bool is_float_matmul(const Node& node) {
  return node.op.as<ops::MatMul>() && node.input(1) && node.inputs[1]->type.dtype == DataType::float32;
}

bool supports_packed_matmul(const Node& node) { return is_float_matmul(node) && has_packable_weights(node, 2); }

Shape get_matmul_shape(const ShapedNode& node, const Lowering& lowering) {
  return node.node->op.as<ops::MatMul>()->infer_accumulator_shape(lowering.shape(node.inputs[0]),
                                                                  lowering.shape(node.inputs[1]));
}

std::unique_ptr<PackedF32Weights> pack_matrix(const Node& node, const kernels::Kernels& kernels,
                                              PackedWeightCache* weight_cache) {
  const WeightSource source = make_matrix_source(node).with_cache(weight_cache);
  const TensorType& a = node.inputs[0]->type;
  const int64_t rows = a.is_static() ? a.element_count() / source.k : default_dim_size;
  const WindowGeometry geometry = WindowGeometry::make_pointwise({rows, 1, source.k}, source.n);
  return select_gemm_algorithm(geometry, kernels).pack(geometry, source, kernels);
}

/// A MatMul with a constant B runs as a GEMM with weights packed at load time.
class PackedMatMulOpKernel final : public OpKernel {
 public:
  PackedMatMulOpKernel(const Node& node, const kernels::Kernels& kernels, PackedWeightCache* weight_cache)
      : columns_(make_matrix_source(node).n),
        weights_(pack_matrix(node, kernels, weight_cache)),
        epilogue_(node.op.as<ops::MatMul>()->activation, kernels) {}

  bool has_packed(size_t input) const override { return input == 1 || input == 2; }

  void lower(const ShapedNode& node, Lowering& lowering) const override {
    const auto [input, geometry] = lower_matmul_input(node, columns_, lowering);
    epilogue_.lower(
        node, get_matmul_shape(node, lowering), geometry.output_shape(), lowering,
        [&](const std::optional<BufferView>& residual, const BufferView& output, const Activation& activation) {
          lowering.add_task(weights_->make_task(geometry, {input, residual, output}, activation));
        });
  }

 private:
  int64_t columns_;
  std::unique_ptr<PackedF32Weights> weights_;
  Epilogue epilogue_;
};

/// Batched GEMM with a non-constant B. Each panel of B is packed into scratch.
class BatchedGemmKernel final : public Kernel {
 public:
  /// The inputs after A and B are the optional bias and residual.
  BatchedGemmKernel(BatchedMatMulOperands operands, bool has_bias, const std::optional<BufferView>& residual,
                    const BufferView& output, const Activation& activation, const kernels::Kernels& kernels)
      : operands_(std::move(operands)),
        has_bias_(has_bias),
        has_residual_(residual),
        activation_(activation),
        kernels_(kernels),
        k_blocks_(kernels.gemm.nr) {
    gemm_.a_layout.stride = operands_.a_row_stride();
    gemm_.c_stride = output.layout.strides[0];
    if (residual) gemm_.residual_stride = residual->layout.strides[0];
    gemm_.clamp = activation.clamp_range();
    k_blocks_.append(0, operands_.k());
  }

  void run(const KernelArgs& args, Range rows, Range column_blocks) const override {
    const int64_t m = operands_.m();
    const int64_t n_stride = operands_.b.layout.strides.back();
    const int64_t nr = kernels_.gemm.nr;
    float* bias = args.scratch<float>();
    float* panel = bias + nr;
    kernels::GemmParams gemm = gemm_;
    gemm.packed_b = panel;
    gemm.bias = has_bias_ ? bias : nullptr;
    for (int64_t row = rows.begin; row < rows.end; row += gemm.a_layout.count) {
      gemm.a_layout.count = std::min(m - row % m, rows.end - row);
      const auto [a_offset, b_offset] = operands_.get_offsets(row);
      gemm.a = args.input<float>(0) + a_offset;
      const float* b = args.input<float>(1) + b_offset;
      for (int64_t column = column_blocks.begin * nr; column < column_blocks.end * nr; column += nr) {
        gemm.n = std::min(nr, operands_.n() - column);
        pack(b + column * n_stride, operands_.k(), operands_.b_k_stride(), gemm.n, n_stride, panel);
        if (has_bias_) pack(args.input<float>(2) + column, 1, 0, gemm.n, 1, bias);
        if (has_residual_) gemm.residual = args.input_rows(has_bias_ ? 3 : 2).at<float>(row) + column;
        gemm.c = args.output_rows().at<float>(row) + column;
        k_blocks_.multiply(gemm, round_up(gemm.n, kernels_.lanes), false, kernels_.gemm);
        if (activation_.has_post_op()) activation_.apply_post_op(gemm.c, gemm.a_layout.count, gemm.n, gemm.c_stride);
      }
    }
  }

 private:
  void pack(const float* from, int64_t k, int64_t k_stride, int64_t columns, int64_t n_stride, float* to) const {
    kernels_.gemm.pack(reinterpret_cast<const std::byte*>(from), k, k_stride, columns, n_stride, to);
  }

  BatchedMatMulOperands operands_;
  bool has_bias_;
  bool has_residual_;
  const Activation& activation_;
  const kernels::Kernels& kernels_;
  KBlocks k_blocks_;
  kernels::GemmParams gemm_;  // Parameters common to all calls.
};

class BatchedMatMulOpKernel final : public OpKernel {
 public:
  BatchedMatMulOpKernel(const Node& node, const kernels::Kernels& kernels)
      : epilogue_(node.op.as<ops::MatMul>()->activation, kernels) {}

  void lower(const ShapedNode& node, Lowering& lowering) const override {
    const TensorType& b_type = lowering.type(node.inputs[1]);
    if (b_type.dtype != DataType::float32 || b_type.element_count() == 0) return lowering.add_reference_task(node);
    const BatchedMatMulOperands operands(node, lowering);
    const int64_t rows = operands.rows;
    const int64_t k = operands.k();
    const int64_t columns = operands.n();
    const kernels::Kernels& kernels = lowering.kernels();
    epilogue_.lower(
        node, get_matmul_shape(node, lowering), {rows, columns}, lowering,
        [&](const std::optional<BufferView>& residual, const BufferView& output, const Activation& activation) {
          Task task{.name = "gemm.batched",
                    .kernel = std::make_unique<BatchedGemmKernel>(operands, node.has_input(2), residual, output,
                                                                  activation, kernels),
                    .inputs = {operands.a, operands.b},
                    .outputs = {output},
                    .rows = rows,
                    .column_blocks = ceil_div(columns, kernels.gemm.nr),
                    .row_multiple = kernels.gemm.mr,
                    .cycles = (rows * k + operands.b.layout.element_count() / columns * 4) *
                              ceil_div(columns, kernels.lanes) / 2,
                    .multiply_adds = rows * k * columns,
                    .scratch_bytes =
                        (kernels.gemm.nr + k * std::min<int64_t>(kernels.gemm.nr, round_up(columns, kernels.lanes))) *
                        int64_t{sizeof(float)}};
          if (node.has_input(2)) task.inputs.push_back(lowering.input(node.inputs[2], {columns}));
          if (residual) task.inputs.push_back(*residual);
          lowering.add_task(std::move(task));
        });
  }

 private:
  Epilogue epilogue_;
};

}  // namespace

extern constinit const KernelRegistration packed_matmul_registration = {supports_packed_matmul,
                                                                        make_op_kernel<PackedMatMulOpKernel>};
extern constinit const KernelRegistration batched_matmul_registration = {is_float_matmul,
                                                                         make_op_kernel<BatchedMatMulOpKernel>};

}  // namespace intarsia::cpu
