#include "ops/linalg/matmul.h"

#include <algorithm>
#include <utility>

#include "opencl/ops/epilogue.h"

namespace intarsia::opencl {
namespace {

/// Returns an operand as [batches..., rows, k], where the rows are m for A and n for B.
Layout put_k_last(Layout layout, bool swaps_axes) {
  if (layout.rank() == 1) return {{1, layout.shape[0]}, {0, layout.strides[0]}, layout.offset};
  if (swaps_axes) {
    std::swap(layout.shape[layout.rank() - 2], layout.shape.back());
    std::swap(layout.strides[layout.rank() - 2], layout.strides.back());
  }
  return layout;
}

Layout get_b_layout(const NodeView& node) {
  return put_k_last(Layout::make_dense(node.inputs().shape(weight_input)), !node.get_bool("transpose_b"));
}

WeightPacking get_matmul_packing(const NodeView& node) {
  Layout source = get_b_layout(node);
  source.shape.insert(source.shape.end() - 1, 1);
  source.strides.insert(source.strides.end() - 1, 0);
  return WeightPacking::make_for_gemm(source);
}

Gemm make_gemm(const NodeView& node, Lowering& lowering, DeviceTensor b, int64_t n) {
  const bool transposes_a = node.get_bool("transpose_a") && node.inputs().rank(0) > 1;
  DeviceTensor a = transposes_a ? lowering.get_input(0) : get_gemm_input(lowering, node.inputs().shape(0).back());
  a.layout = put_k_last(a.layout, transposes_a);
  return Gemm::make_matmul(lowering.get_target(), std::move(a), std::move(b), n);
}

void lower_merged_matmul(const NodeView& node, Lowering& lowering, const MergedMatMul& merged) {
  const DeviceTensor result = lowering.get_merged_result(merged, [&] {
    Shape shape = node.get_output_shape();
    shape.back() = merged.column_offsets.back();
    const Gemm gemm = make_gemm(node, lowering, merged.weights, shape.back());
    const DeviceTensor y = lowering.allocate_temporary(shape);
    lowering.add_launch(gemm.make_launch({.bias = merged.bias, .y = y}));
    return y;
  });
  const int64_t offset =
      merged.column_offsets[std::ranges::find(merged.node_ids, node.raw().id) - merged.node_ids.begin()];
  lowering.set_output(0, result.with_layout(result.layout.slice_axis(result.layout.rank() - 1, offset,
                                                                     node.get_output_shape().back())));
}

void lower_matmul(const NodeView& node, Lowering& lowering) {
  if (const MergedMatMul* merged = lowering.get_partition().find_merged_matmul(node.raw().id)) {
    return lower_merged_matmul(node, lowering, *merged);
  }
  const Shape b_shape = get_b_layout(node).shape;
  const Gemm gemm = make_gemm(node, lowering, lowering.get_packed_weights(), b_shape[b_shape.size() - 2]);
  const ops::MatMul op{.transpose_a = node.get_bool("transpose_a"), .transpose_b = node.get_bool("transpose_b")};
  lower_with_epilogue(node, lowering, op.infer_accumulator_shape(node.inputs().shape(0), node.inputs().shape(1)),
                      [&](const Epilogue& epilogue) { return gemm.make_launch(epilogue); });
}

}  // namespace

void register_matmul(OpRegistry& registry) {
  registry.add(
      "MatMul",
      {.lower = lower_matmul, .check_support = check_activation_support, .get_weight_packing = get_matmul_packing});
}

}  // namespace intarsia::opencl
