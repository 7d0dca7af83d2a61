#pragma once

#include "import/tflite/graph_scope.h"
#include "import/tflite/tensors.h"
#include "ir/shapes.h"

namespace intarsia::tflite {

using ops::BinaryKind;
using ops::Integers;
using ops::ReduceKind;
using ops::require_known_rank;
using ops::UnaryKind;

/// A converter's view of its operator, and the builder for its ops.
///
/// An arithmetic converter reads `dequantized_input` and returns floats; a data-movement converter reads and returns
/// the quantized values. Each result then goes through `convert_to_type` with its declared type, so a quantized
/// operator becomes Dequantize, the float op and Quantize with no quantization-specific code.
class NodeContext : public ops::OpBuilder {
 public:
  NodeContext(GraphScope& scope, const schema::Operator& op, std::string name);

  GraphScope& scope() const { return scope_; }
  const schema::Operator& op() const { return op_; }

  /// The operator's options, or the defaults if it has no options of this type.
  template <typename Options>
  const Options& options() const {
    const bool has_options = op_.options() && op_.options_type() == schema::OptionsTraits<Options>::enum_value;
    return *static_cast<const Options*>(has_options ? op_.options() : get_empty_table());
  }

  size_t input_count() const { return inputs_.size(); }
  bool has_input(size_t index) const { return index < inputs_.size() && inputs_[index] != -1; }
  /// The input's tensor index in the subgraph. This and the accessors below throw if the input is omitted.
  int64_t input_index(size_t index) const;
  const schema::Tensor& input_tensor(size_t index) const { return scope_.tensor(input_index(index)); }
  /// The input, without dequantization.
  Value* input(size_t index) const { return scope_.resolve_value(input_index(index)); }
  /// The input, dequantized if it is quantized.
  Value* dequantized_input(size_t index) { return dequantize(input(index)); }
  /// Returns null if the input is omitted.
  Value* optional_dequantized_input(size_t index) { return has_input(index) ? dequantized_input(index) : nullptr; }
  /// The input cast to int64, with its shape unchanged or flattened to a vector.
  Value* int64_input(size_t index) { return cast(input(index), DataType::int64); }
  Value* int64_vector_input(size_t index);
  /// Returns the float bias at input `index`, or null if it is omitted. The scale of an integer bias is the product of
  /// the scales of inputs `x_index` and `weights_index`.
  Value* dequantize_bias(size_t index, size_t x_index, size_t weights_index);
  /// These throw ErrorCode::unsupported unless the input is a constant. `input_name` is used in error messages.
  Integers require_constant_ints(size_t index, std::string_view input_name) const;
  int64_t require_constant_int(size_t index, std::string_view input_name) const;

  size_t output_count() const { return get_size(op_.outputs()); }
  int64_t output_index(size_t index) const;
  TensorType output_type(size_t index) const { return get_declared_type(scope_.tensor(output_index(index))); }

  Value* dequantize(Value* x);
  /// Converts `x` to the element type and quantization of `type`. Floats are quantized; integers keep their raw values.
  Value* convert_to_type(Value* x, const TensorType& type);
  /// Returns input `index`, requantized to the quantization parameters of output 0 if they differ.
  Value* requantize_input(size_t index);
  /// Assigns `next` to the variable tensor at input `index`.
  void assign_variable(size_t index, Value* next);

  Value* apply_activation(Value* x, schema::Activation activation);
  /// Reshapes `x` to the concatenation of the int64 vectors `parts`. If at most one dimension is dynamic, the constant
  /// ones remain static.
  Value* reshape_from_parts(Value* x, const Values& parts);

 private:
  static const void* get_empty_table();

  GraphScope& scope_;
  const schema::Operator& op_;
  Integers inputs_;
};

/// Returns nullopt for Activation::NONE.
std::optional<ops::Unary> to_unary_op(schema::Activation activation);

}  // namespace intarsia::tflite
