#pragma once

#include "backends/interface/program_builder.h"

namespace intarsia {

/// Runs the reference kernel of `op`. `get_address(i)` returns the data of operand i, where the non-constant inputs are
/// numbered first, followed by the outputs.
void run_reference_kernel(const Op& op, std::span<const Operand> inputs, std::span<const TensorType* const> outputs,
                          FunctionRef<std::byte*(size_t)> get_address);

/// Adds a step with the kernel name "reference" that runs the node's reference kernel. `get_view` is called for each
/// non-constant input, then for each output, and must return a contiguous view in host memory.
void add_reference_step(ProgramBuilder& program, const ShapedNode& node, FunctionRef<BufferView(TensorId)> get_view);

}  // namespace intarsia
