#pragma once

#include "ir/op.h"
#include "kernels/clamp.h"
#include "kernels/dispatch.h"
#include "kernels/elementwise/elementwise.h"
#include "ops/elementwise/unary.h"

namespace intarsia::cpu {

/// The kernel function and parameters for one elementwise operator.
struct ElementwiseKernel {
  kernels::ElementwiseFn fn = nullptr;  ///< Null if the operator is unsupported.
  kernels::ElementwiseParams parameters;
  int operand_count = 1;          ///< Number of inputs that are read element by element.
  bool swaps_operands = false;    ///< Whether `fn` expects its two operands in reverse order.
  bool has_table = false;         ///< Whether input 1 is a lookup table, passed whole.
  bool supports_scalars = false;  ///< Whether an operand may be a broadcast scalar.
  int cycles = 1;                 ///< Estimated cycles per vector.
};

ElementwiseKernel select_elementwise_kernel(const Op& op, const Inputs& inputs, const kernels::Kernels& kernels);

/// Converts a NaN bound to unbounded, because the kernels do not accept NaN bounds.
kernels::ClampRange get_clamp_range(const ops::Unary& clip);

/// Selects a float32 unary kernel. Its `fn` supports strided rows.
ElementwiseKernel select_f32_unary_kernel(const ops::Unary& unary, const kernels::Kernels& kernels);

/// Selects a fused kernel for quantize(clip(a + b)), where `a` and `b` dequantize and `clip` may be null. All three
/// tensors have type `dtype`. The result has a null `fn` if there is no such kernel.
ElementwiseKernel select_quantized_add(const ElementwiseKernel& a, const ElementwiseKernel& b,
                                       const ElementwiseKernel* clip, const ElementwiseKernel& quantize, DataType dtype,
                                       const kernels::Kernels& kernels);

}  // namespace intarsia::cpu
