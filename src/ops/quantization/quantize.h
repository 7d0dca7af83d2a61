#pragma once

#include "base/function_ref.h"
#include "ir/op.h"

/// Conversions between float and quantized tensors. Importers emit a quantized operator in QDQ form, Dequantize ->
/// float operator -> Quantize, and the passes fuse it into an integer operator where possible.
namespace intarsia::ops {

/// An element type with its quantization parameters.
struct QuantizedType {
  DataType dtype = DataType::int8;
  std::shared_ptr<const Quantization> quantization;  ///< Null if unquantized.

  static QuantizedType from_type(const TensorType& type) { return {type.dtype, type.quantization}; }
  static QuantizedType per_tensor(DataType dtype, float scale, int32_t zero_point);

  /// Returns this type with the shape of `other`. Throws if the quantization parameters do not match that shape.
  TensorType apply_to(const TensorType& other) const;

  /// The range of the integer type.
  int64_t min_value() const;
  int64_t max_value() const;
  /// Quantizes `x` as Quantize does, with the scale and zero point of `channel`.
  int64_t quantize(float x, size_t channel = 0) const;

  Attributes attributes() const;
  bool operator==(const QuantizedType& other) const;
};

/// saturate(round(x / scale) + zero_point). The division is in float32, ties round to even, and NaN maps to the minimum
/// value of the dtype. The output type carries the quantization parameters.
struct Quantize {
  static constexpr std::string_view name = "Quantize";
  QuantizedType to;

  Types infer(const Inputs& inputs) const;
  Types infer_unranked(const Inputs& inputs) const { return infer(inputs); }
  void evaluate(const Inputs& inputs, Outputs outputs) const;
  Attributes attributes() const { return to.attributes(); }
  bool operator==(const Quantize&) const = default;
};

/// float32(x - zero_point) * scale, as float32, with the quantization parameters of x's type.
struct Dequantize {
  static constexpr std::string_view name = "Dequantize";

  Types infer(const Inputs& inputs) const;
  Types infer_unranked(const Inputs& inputs) const { return infer(inputs); }
  void evaluate(const Inputs& inputs, Outputs outputs) const;
  bool operator==(const Dequantize&) const = default;
};

/// Replaces or removes the quantization parameters. The raw values are unchanged, so it is a zero-copy view.
struct SetQuantization {
  static constexpr std::string_view name = "SetQuantization";
  std::shared_ptr<const Quantization> quantization;

  Types infer(const Inputs& inputs) const;
  Types infer_unranked(const Inputs& inputs) const { return infer(inputs); }
  Layout view(const Inputs& inputs, const Layout& input, size_t output) const;
  Attributes attributes() const;
  bool operator==(const SetQuantization& other) const;
};

/// (x, table): a lookup table (LUT) indexed by the bit pattern of each 8-bit or 16-bit element of x. The output has the
/// dtype and quantization parameters of `table`.
struct Lookup {
  static constexpr std::string_view name = "Lookup";

  Types infer(const Inputs& inputs) const;
  Types infer_unranked(const Inputs& inputs) const { return infer(inputs); }
  void evaluate(const Inputs& inputs, Outputs outputs) const;
  bool operator==(const Lookup&) const = default;
};

/// Calls `body(first, count, channel)` for each contiguous element range that shares one scale and zero point.
void for_each_quantization_range(const TensorType& type, FunctionRef<void(int64_t, int64_t, size_t)> body);

}  // namespace intarsia::ops
