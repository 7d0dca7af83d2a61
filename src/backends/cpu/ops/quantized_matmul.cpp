#include <algorithm>

#include "backends/cpu/gemm/int8_epilogue.h"
#include "backends/cpu/gemm/int8_implicit_gemm.h"
#include "backends/cpu/gemm/int8_packing.h"
#include "backends/cpu/gemm/matmul_operands.h"
#include "base/checked_math.h"
#include "ops/linalg/matmul.h"

namespace intarsia::cpu {
namespace {

bool is_quantized_matmul(const Node& node) {
  return ops::unwrap_quantized(node.op).as<ops::MatMul>() && Int8GemmSource::is_supported(node);
}

bool supports_packed_quantized_matmul(const Node& node) {
  return is_quantized_matmul(node) && has_packable_weights(node, 2) &&
         make_matrix_source(node).k <= Int8GemmSource::max_k;
}

class PackedQuantizedMatMulOpKernel final : public OpKernel {
 public:
  PackedQuantizedMatMulOpKernel(const Node& node, const kernels::Kernels& kernels, PackedWeightCache* weight_cache)
      : columns_(make_matrix_source(node).n),
        weights_(pack_int8_implicit_gemm({node, make_matrix_source(node).with_cache(weight_cache)}, kernels)) {}

  bool has_packed(size_t input) const override { return input > 0; }

  void lower(const ShapedNode& node, Lowering& lowering) const override {
    const auto [input, geometry] = lower_matmul_input(node, columns_, lowering);
    lowering.add_task(weights_->make_task(
        geometry, {input, std::nullopt, lowering.output(node.outputs[0], geometry.output_shape())}));
  }

 private:
  int64_t columns_;
  std::unique_ptr<PackedInt8Weights> weights_;
};

/// Batched 8-bit GEMM with a non-constant B. Both operands are converted to int16 with their zero points subtracted, so
/// the accumulators need no correction.
class BatchedQuantizedGemmKernel final : public Kernel {
 public:
  BatchedQuantizedGemmKernel(BatchedMatMulOperands operands, const Int8GemmSource& source, const BufferView& output,
                             const kernels::Kernels& kernels)
      : operands_(std::move(operands)),
        kernels_(kernels),
        input_(source.input, false),
        packer_(source.layout, source.weights, false, kernels),
        epilogue_(source, source.compute_accumulator_bound(), 0, std::vector<int64_t>(source.layout.n), kernels.int8),
        output_size_(size_of(output.dtype)),
        output_stride_(output.layout.strides[0] * output_size_),
        lhs_offset_(round_up(packer_.panel_bytes(kernels.gemm.nr), buffer_alignment)),
        temporary_offset_(lhs_offset_ + round_up(block_rows * packer_.run_bytes(), buffer_alignment)) {}

  int64_t scratch_bytes() const {
    return temporary_offset_ + std::max(packer_.scratch_bytes(), epilogue_.scratch_bytes(block_rows, kernels_.gemm.nr));
  }

  void run(const KernelArgs& args, Range rows, Range column_blocks) const override {
    const int64_t nr = kernels_.gemm.nr;
    auto* panel = args.scratch<std::byte>();
    for (int64_t row = rows.begin; row < rows.end;) {
      const int64_t end = std::min(row - row % operands_.m() + operands_.m(), rows.end);
      for (int64_t first = column_blocks.begin * nr; first < column_blocks.end * nr; first += nr) {
        const int64_t columns = std::min(nr, operands_.n() - first);
        packer_.pack(args.input<std::byte>(1) + operands_.get_offsets(row).second, first, columns,
                     panel + temporary_offset_, panel, nullptr);
        for (int64_t block = row; block < end; block += block_rows) {
          multiply_block(args, {block, std::min(block + block_rows, end)}, first, columns);
        }
      }
      row = end;
    }
  }

 private:
  static constexpr int64_t block_rows = 48;

  void multiply_block(const KernelArgs& args, Range rows, int64_t first_column, int64_t columns) const {
    auto* scratch = args.scratch<std::byte>();
    const kernels::Segment full_k{0, packer_.run_bytes()};
    kernels_.int8.convert_operand(
        args.input<std::byte>(0) + operands_.get_offsets(rows.begin).first, scratch + lhs_offset_,
        {rows.size(), operands_.k(), operands_.a_row_stride(), full_k.end}, input_.conversion);
    kernels::Int8GemmParams gemm{
        .a = scratch + lhs_offset_,
        .a_layout = {.count = rows.size(), .stride = full_k.end, .segments = &full_k, .segment_count = 1},
        .packed_b = scratch,
        .n = columns,
        .bias = epilogue_.bias() + first_column};
    epilogue_.compute_output(args.output<std::byte>() + rows.begin * output_stride_ + first_column * output_size_,
                             output_stride_, rows.size(), first_column, columns, 1, scratch + temporary_offset_,
                             [&](int64_t /*block*/, const kernels::QuantizedOutput& to) {
                               gemm.c = to;
                               kernels_.int8.int16_path.multiply(gemm);
                             });
  }

  BatchedMatMulOperands operands_;
  const kernels::Kernels& kernels_;
  InputConversion input_;
  Int8PanelPacker packer_;
  Int8Epilogue epilogue_;
  int64_t output_size_;
  int64_t output_stride_;
  int64_t lhs_offset_;
  int64_t temporary_offset_;
};

bool supports_batched_quantized_matmul(const Node& node) {
  return is_quantized_matmul(node) && size_of(node.inputs[0]->type.dtype) == 1;
}

void lower_batched_quantized_matmul(const ShapedNode& node, Lowering& lowering) {
  if (lowering.type(node.inputs[1]).element_count() == 0) return lowering.add_reference_task(node);
  const BatchedMatMulOperands operands(node, lowering);
  const Int8GemmSource source(*node.node, {.k = operands.k(),
                                           .k_stride = operands.b_k_stride(),
                                           .n = operands.n(),
                                           .n_stride = operands.b.layout.strides.back(),
                                           .contiguous_k = operands.k()});
  if (Int8Epilogue::needs_wide_accumulators(source, source.compute_accumulator_bound()))
    return lowering.add_reference_task(node);
  const kernels::Kernels& kernels = lowering.kernels();
  const BufferView output = lowering.output(node.outputs[0], {operands.rows, operands.n()});
  auto kernel = std::make_unique<BatchedQuantizedGemmKernel>(operands, source, output, kernels);
  const int64_t multiply_adds = operands.rows * operands.k() * operands.n();
  const int64_t scratch_bytes = kernel->scratch_bytes();
  lowering.add_task({.name = "gemm.batched.integer",
                     .kernel = std::move(kernel),
                     .inputs = {operands.a, operands.b},
                     .outputs = {output},
                     .rows = operands.rows,
                     .column_blocks = ceil_div(operands.n(), kernels.gemm.nr),
                     .row_multiple = kernels.gemm.mr,
                     .cycles = multiply_adds / (4 * kernels.lanes) + operands.b.layout.element_count(),
                     .multiply_adds = multiply_adds,
                     .scratch_bytes = scratch_bytes});
}

}  // namespace

extern constinit const KernelRegistration packed_quantized_matmul_registration = {
    supports_packed_quantized_matmul, make_op_kernel<PackedQuantizedMatMulOpKernel>};
extern constinit const KernelRegistration batched_quantized_matmul_registration = {
    supports_batched_quantized_matmul, make_stateless_op_kernel<lower_batched_quantized_matmul>};

}  // namespace intarsia::cpu
