#pragma once

#include "base/error.h"
#include "ir/shapes.h"
#include "ops/support/op_builder.h"

namespace intarsia::onnx {

using ops::BinaryKind;
using ops::Integers;
using ops::ReduceKind;
using ops::require_known_rank;
using ops::UnaryKind;
using ops::Values;

class GraphScope;
struct GraphProto;

/// One ONNX node, from a file or from GraphBuilder.
struct NodeCall {
  std::string_view domain;  ///< Empty for the default domain.
  std::string_view type;
  std::string name;
  int64_t opset = 0;
  Values inputs;                ///< Null for an omitted input.
  std::vector<int> input_bits;  ///< Empty, or per input: 2 or 4 if it was unpacked to 8 bits, otherwise 0.
  std::vector<bool> outputs;    ///< False for an omitted output.
  Attributes attributes;
  std::vector<std::pair<std::string_view, TensorPtr>> tensors;
  std::vector<std::pair<std::string_view, const GraphProto*>> graphs;
  GraphScope* scope = nullptr;  ///< Resolves the names that `graphs` capture.
};

/// A converter's view of its node, and the builder for its ops. The importer prefixes errors with the node's name.
class NodeContext : public ops::OpBuilder {
 public:
  NodeContext(Graph& graph, const NodeCall& call);

  const NodeCall& call() const { return call_; }
  std::string_view type() const { return call_.type; }
  /// The version of the operator's domain that the model imports.
  int64_t opset() const { return call_.opset; }

  const Values& inputs() const { return call_.inputs; }
  /// Throws if the input is omitted.
  Value* input(size_t index) const;
  /// Returns inputs [`begin`, `end`); `end` defaults to the input count. Throws if one is omitted.
  Values get_required_inputs(size_t begin, std::optional<size_t> end = {}) const;
  /// Returns null if the input is omitted.
  Value* optional_input(size_t index) const { return index < inputs().size() ? inputs()[index] : nullptr; }
  /// The input's element width in the file, in bits: 2 or 4 for integers that were unpacked to int8 or uint8.
  int input_bits(size_t index) const;
  /// Returns input `index`, or else the int list attribute `name` that older opsets use instead, or else null.
  Value* get_input_or_attribute(size_t index, std::string_view name);
  /// Returns the int list attribute `name` if present, otherwise input `index`. Throws if both are absent.
  Value* require_input_or_attribute(size_t index, std::string_view name);

  size_t output_count() const { return call_.outputs.size(); }
  bool has_output(size_t index) const { return index < output_count() && call_.outputs[index]; }

  /// Attribute getters throw if the attribute has another type, or is absent and has no `default_value`. An absent list
  /// is empty. GraphBuilder rejects attributes that were never read, so call `ignore_attribute` for irrelevant ones.
  bool has_attribute(std::string_view name) const;
  void ignore_attribute(std::string_view name) const { has_attribute(name); }
  int64_t get_int(std::string_view name, std::optional<int64_t> default_value = {}) const;
  bool get_bool(std::string_view name, bool default_value = false) const { return get_int(name, default_value) != 0; }
  double get_float(std::string_view name, std::optional<double> default_value = {}) const;
  std::string get_string(std::string_view name, std::optional<std::string_view> default_value = {}) const;
  Integers get_ints(std::string_view name) const;
  std::vector<double> get_floats(std::string_view name) const;
  std::vector<std::string> get_strings(std::string_view name) const;
  /// Returns null if the attribute is absent.
  TensorPtr get_tensor(std::string_view name) const;
  /// Returns a graph attribute, for GraphScope::instantiate.
  const GraphProto& get_subgraph(std::string_view name) const;
  /// Reads a TensorProto.DataType attribute. Throws ErrorCode::unsupported if it has no equivalent DataType.
  DataType get_dtype(std::string_view name, std::optional<DataType> default_value = {}) const;

  /// Maps a string attribute to its value in `options`. The first option is the default.
  template <typename T>
  T get_enum(std::string_view name, std::initializer_list<std::pair<std::string_view, T>> options) const {
    const std::string actual = get_string(name, options.begin()->first);
    for (const auto& [option_name, value] : options) {
      if (option_name == actual) return value;
    }
    fail(ErrorCode::invalid_argument, "attribute {} has invalid value \"{}\"", name, actual);
  }

  /// Returns the first attribute that the converter has not read, or null.
  const Attribute* find_unused_attribute() const;

 private:
  const Attribute* find_attribute(std::string_view name) const;

  const NodeCall& call_;
  mutable std::vector<bool> is_used_;
};

}  // namespace intarsia::onnx
