#pragma once

#include "backends/cpu/gemm/packed_matrix.h"
#include "backends/cpu/lowering.h"
#include "backends/cpu/window_geometry.h"

/// Kernel-level views of the operands of float and Quantized MatMul nodes.
namespace intarsia::cpu {

/// Whether the weights are a non-empty constant of rank <= `max_rank`, and the bias is constant or absent.
bool has_packable_weights(const Node& node, int64_t max_rank);

/// Describes a constant B operand of rank <= 2.
WeightSource make_matrix_source(const Node& node);
/// For a MatMul with such a B, returns the view of A and the geometry of the GEMM.
std::pair<BufferView, WindowGeometry> lower_matmul_input(const ShapedNode& node, int64_t column_count,
                                                         Lowering& lowering);

/// Both MatMul operands as matrices, broadcast to the same batch axes. The rows of `a` are contiguous.
struct BatchedMatMulOperands {
  BatchedMatMulOperands(const ShapedNode& node, Lowering& lowering);

  int64_t m() const { return a.layout.shape[a.layout.rank() - 2]; }
  int64_t k() const { return a.layout.shape.back(); }
  int64_t n() const { return b.layout.shape.back(); }
  int64_t a_row_stride() const { return a.layout.strides[a.layout.rank() - 2]; }
  int64_t b_k_stride() const { return b.layout.strides[b.layout.rank() - 2]; }
  /// Returns the offsets of `row` in `a` and of the matching matrix in `b`. Row indices span all batches.
  std::pair<int64_t, int64_t> get_offsets(int64_t row) const;

  BufferView a;
  BufferView b;
  int64_t rows;
};

}  // namespace intarsia::cpu
