#pragma once

#include "import/onnx/node_context.h"

/// Helpers shared by the converters of quantized operators. Constant scales and zero points produce the Quantize and
/// Dequantize ops that the passes match; non-constant ones are decomposed into elementwise arithmetic.
namespace intarsia::onnx {

/// Quantization parameters, as ONNX input tensors.
struct QuantizationInputs {
  Value* scale = nullptr;
  Value* zero_point = nullptr;  ///< Null means 0.
  int64_t axis = 1;             ///< The axis of per-axis or blockwise quantization.
  int64_t block_size = 0;

  /// Reads the scale from input `first` and the optional zero point from input `first + 1`.
  static QuantizationInputs from_inputs(const NodeContext& node, size_t first, int64_t axis = 1) {
    return {node.input(first), node.optional_input(first + 1), axis};
  }
};

/// Returns float32.
Value* dequantize(NodeContext& node, Value* x, const QuantizationInputs& params);
/// Quantizes to the zero point's type, or to `dtype` if there is none. `bits` narrows the range for sub-byte types.
Value* quantize(NodeContext& node, Value* x, const QuantizationInputs& params, DataType dtype, int bits = 0);
/// Dequantizes an int32 MatMul or Conv bias, whose scale is `x_scale * weight_scale`. Returns null if `bias` is null.
Value* dequantize_bias(NodeContext& node, Value* bias, Value* x_scale, Value* weight_scale);

/// Converts `node` as the default-domain operator `type`, with the given `inputs` and `attributes`.
Values emit_standard_op(NodeContext& node, std::string_view type, Values inputs, Attributes attributes,
                        int64_t opset = 13);
/// Like `emit_standard_op`, with the attributes of `node`.
Values emit_float_op(NodeContext& node, std::string_view type, Values inputs, int64_t opset = 13);

/// Also registered for the com.microsoft domain.
Values convert_quantize_linear(NodeContext& node);
Values convert_dequantize_linear(NodeContext& node);

}  // namespace intarsia::onnx
