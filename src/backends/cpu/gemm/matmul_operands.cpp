#include "backends/cpu/gemm/matmul_operands.h"

#include "base/checked_math.h"
#include "ir/shapes.h"
#include "ops/linalg/matmul.h"
#include "ops/quantization/quantized.h"

namespace intarsia::cpu {
namespace {

const ops::MatMul& get_matmul_op(const Node& node) { return *ops::unwrap_quantized(node.op).as<ops::MatMul>(); }

/// Returns the layout of an operand as [batch..., m, k] if `is_a`, and as [batch..., k, n] otherwise.
Layout to_matrix_layout(Layout layout, bool is_transposed, bool is_a) {
  const int64_t rank = layout.rank();
  if (rank == 1) {
    layout.shape.insert(is_a ? layout.shape.begin() : layout.shape.end(), 1);
    layout.strides.push_back(layout.strides[0]);
  } else if (is_transposed) {
    std::swap(layout.shape[rank - 2], layout.shape[rank - 1]);
    std::swap(layout.strides[rank - 2], layout.strides[rank - 1]);
  }
  return layout;
}

BufferView get_matrix_view(const ShapedNode& node, size_t input, Lowering& lowering) {
  const auto& op = get_matmul_op(*node.node);
  BufferView view = lowering.input(node.inputs[input]);
  view.layout = to_matrix_layout(std::move(view.layout), input == 0 ? op.transpose_a : op.transpose_b, input == 0);
  return view;
}

}  // namespace

bool has_packable_weights(const Node& node, int64_t max_rank) {
  const Value* weights = node.input(1);
  const Value* bias = node.input(2);
  return weights && weights->constant && weights->type.rank() <= max_rank && weights->type.element_count() > 0 &&
         (!bias || bias->constant) && has_valid_operands(node, weights->type.rank());
}

WeightSource make_matrix_source(const Node& node) {
  const Layout b =
      to_matrix_layout(Layout::make_dense(node.inputs[1]->type.shape), get_matmul_op(node).transpose_b, false);
  return {.data = node.inputs[1]->operand().data,
          .k = b.shape[0],
          .k_stride = b.strides[0],
          .n = b.shape[1],
          .n_stride = b.strides[1],
          .contiguous_k = b.shape[0],
          .bias = node.input(2) ? node.inputs[2]->operand().data : nullptr};
}

std::pair<BufferView, WindowGeometry> lower_matmul_input(const ShapedNode& node, int64_t column_count,
                                                         Lowering& lowering) {
  const BufferView a = get_matrix_view(node, 0, lowering);
  const WindowGeometry geometry = WindowGeometry::make_pointwise(get_row_shape(a.layout.shape), column_count);
  return {get_matmul_op(*node.node).transpose_a ? lowering.ensure_layout(a, geometry.input_shape())
                                                : lowering.input(node.inputs[0], geometry.input_shape()),
          geometry};
}

BatchedMatMulOperands::BatchedMatMulOperands(const ShapedNode& node, Lowering& lowering)
    : a(get_matrix_view(node, 0, lowering)), b(get_matrix_view(node, 1, lowering)) {
  a = lowering.ensure_layout(a, a.layout.shape);
  const Shape batch = broadcast_shapes(Shape(a.layout.shape.begin(), a.layout.shape.end() - 2),
                                       Shape(b.layout.shape.begin(), b.layout.shape.end() - 2));
  rows = checked_product(batch) * m();
  for (Layout* layout : {&a.layout, &b.layout}) {
    Shape shape = batch;
    shape.insert(shape.end(), layout->shape.end() - 2, layout->shape.end());
    *layout = layout->broadcast_to(shape);
  }
}

std::pair<int64_t, int64_t> BatchedMatMulOperands::get_offsets(int64_t row) const {
  const Shape& shape = a.layout.shape;
  std::pair<int64_t, int64_t> result{row % m() * a_row_stride(), 0};
  for (int64_t axis = a.layout.rank() - 3, batch = row / m(); axis >= 0; batch /= shape[axis--]) {
    result.first += batch % shape[axis] * a.layout.strides[axis];
    result.second += batch % shape[axis] * b.layout.strides[axis];
  }
  return result;
}

}  // namespace intarsia::cpu
