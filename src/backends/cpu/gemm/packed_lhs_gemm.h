#pragma once

#include "backends/cpu/gemm/algorithm.h"
#include "kernels/gemm/packed_lhs_gemm.h"

/// Implicit GEMM that first packs each block of rows of A (the LHS) into a format that multiplies faster.
namespace intarsia::cpu {

/// Packs `source` for `variant`. Its tasks are named `name`, and take their cycle estimate from `algorithm`. Returns
/// null if `variant.prepare` rejects the weights as numerically unsuitable.
std::unique_ptr<PackedF32Weights> pack_for_packed_lhs_gemm(std::string_view name, const GemmAlgorithm& algorithm,
                                                           const kernels::PackedLhsGemm& variant,
                                                           const WeightSource& source, const kernels::Kernels& kernels);

/// Returns the number of vectors read to pack one row of A.
int64_t count_row_vectors(const WindowGeometry& geometry, const kernels::Kernels& kernels);

}  // namespace intarsia::cpu
