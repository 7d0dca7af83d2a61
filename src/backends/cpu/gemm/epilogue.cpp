#include "backends/cpu/gemm/epilogue.h"

#include "base/checked_math.h"

namespace intarsia::cpu {
namespace {

/// Broadcasts `view` to `shape`, and reshapes it to `row_shape` with a contiguous last axis.
BufferView broadcast_rows(BufferView view, const Shape& shape, const Shape& row_shape, Lowering& lowering) {
  view.layout = view.layout.broadcast_to(shape);
  return lowering.ensure_layout(view, row_shape);
}

}  // namespace

void Epilogue::lower(const ShapedNode& node, const Shape& gemm_shape, const Shape& row_shape, Lowering& lowering,
                     AddGemmTask add_gemm_task) const {
  const TensorType& result = lowering.type(node.outputs[0]);
  if (result.element_count() != checked_product(gemm_shape))
    return lower_unfused(node, gemm_shape, row_shape, lowering, add_gemm_task);
  std::optional<BufferView> residual;
  if (node.has_input(3)) residual = broadcast_rows(lowering.input(node.inputs[3]), result.shape, row_shape, lowering);
  add_gemm_task(residual, lowering.output(node.outputs[0], row_shape), activation_);
}

// Slow path for a residual larger than the GEMM output, which is fused only if dynamic dimensions hid its size.
void Epilogue::lower_unfused(const ShapedNode& node, const Shape& gemm_shape, const Shape& row_shape,
                             Lowering& lowering, AddGemmTask add_gemm_task) const {
  const BufferView gemm_output = lowering.allocate_temporary(DataType::float32, gemm_shape);
  add_gemm_task(std::nullopt, reshape_view(gemm_output, row_shape), no_activation_);
  const TensorType& result = lowering.type(node.outputs[0]);
  const Shape flat_shape = {result.element_count()};
  lowering.add_task({.name = "residual",
                     .kernel = make_kernel([this](const KernelArgs& args, Range elements, Range /*column_blocks*/) {
                       for (int64_t i = elements.begin; i < elements.end; ++i) {
                         const float sum = args.input<float>(0)[i] + args.input<float>(1)[i];
                         args.output<float>()[i] = unary_ ? static_cast<float>((*unary_)(sum)) : sum;
                       }
                     }),
                     .inputs = {broadcast_rows(gemm_output, result.shape, flat_shape, lowering),
                                broadcast_rows(lowering.input(node.inputs[3]), result.shape, flat_shape, lowering)},
                     .outputs = {lowering.output(node.outputs[0], flat_shape)},
                     .rows = flat_shape[0],
                     .cycles = flat_shape[0] * 4});
}

}  // namespace intarsia::cpu
