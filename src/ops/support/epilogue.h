#pragma once

#include "ops/elementwise/unary.h"
#include "ops/support/double_tensor.h"

/// The epilogue of Conv, ConvTranspose and MatMul: a bias along the last axis (input 2), a residual (input 3) and an
/// activation, each optional.
namespace intarsia::ops {

/// Validates the bias and the residual, and returns the output type.
TensorType infer_epilogue_type(const Inputs& inputs, Shape accumulators);

void write_epilogue(DoubleTensor accumulators, const Inputs& inputs, const std::optional<Unary>& activation,
                    TensorRef output);

void append_activation(const std::optional<Unary>& activation, Attributes& attributes);

}  // namespace intarsia::ops
