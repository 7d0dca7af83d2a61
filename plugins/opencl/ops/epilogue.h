#pragma once

#include "opencl/launches/gemm.h"
#include "opencl/lowering/lowering.h"

namespace intarsia::opencl {

void check_activation_support(const NodeView& node, const Device& device);

/// Lowers a Conv or MatMul whose accumulators have the shape `shape`. `make_launch` gets the node's bias, residual and
/// activation, except that a residual that broadcasts is added in a launch of its own.
void lower_with_epilogue(const NodeView& node, Lowering& lowering, const Shape& shape,
                         FunctionRef<Launch(const Epilogue&)> make_launch);

/// Returns input 0, copied only if that lets the GEMM load whole vectors of its groups of `channels`.
DeviceTensor get_gemm_input(Lowering& lowering, int64_t channels);

}  // namespace intarsia::opencl
