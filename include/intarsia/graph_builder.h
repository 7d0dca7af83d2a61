#pragma once

#include "intarsia/attribute.h"
#include "intarsia/tensor_handle.h"

namespace intarsia {

class Graph;

/// Builds a model graph in code, for Runtime::load. Operators have ONNX's names, inputs and attributes.
///
///   GraphBuilder graph;
///   const auto x = graph.input("x", {DataType::float32, {free_dim, 2}});
///   const auto w = graph.constant<float>({2, 1}, {0.5, -1});
///   graph.output("y", graph.add("LeakyRelu", {graph.add("MatMul", {x, w})}, {{"alpha", 0.1}}));
///   Model model = runtime.load(std::move(graph));
///
/// An invalid call throws Error immediately, and the builder remains usable. Not thread-safe.
class INTARSIA_API GraphBuilder {
  struct Contents;

 public:
  /// A tensor of one builder's graph. `{}` denotes an omitted optional input.
  class Symbol {
    friend class GraphBuilder;
    std::weak_ptr<const Contents> owner_;
    std::optional<uint32_t> id_;
  };

  /// Operators follow their ONNX definitions at `opset`, by default the latest supported one.
  explicit GraphBuilder(std::optional<int64_t> opset = {});
  GraphBuilder(GraphBuilder&&) noexcept = default;
  GraphBuilder& operator=(GraphBuilder&&) noexcept = default;

  /// Dimensions may be `free_dim`. `dim_names` is empty, or has an entry for each axis.
  Symbol input(std::string name, TensorType type, std::vector<std::string> dim_names = {});
  void output(std::string name, const Symbol& value);

  /// Copies the values.
  Symbol constant(const ConstTensorHandle& values);
  template <typename T>
  Symbol constant(Shape shape, std::initializer_list<T> values) {
    return constant(ConstTensorHandle::borrow(std::move(shape), std::span(values)));
  }

  /// A tensor that each working memory keeps between runs, initialized with a copy of `initial`.
  Symbol state(std::string name, const ConstTensorHandle& initial);
  /// After each run, `next` becomes the state's value.
  void update_state(const Symbol& state, const Symbol& next);

  /// Adds an operator: "Conv", or with its domain, "com.microsoft.QGemm". Operators with subgraphs are not supported.
  Symbol add(std::string_view op, const std::vector<Symbol>& inputs, const Attributes& attributes = {});
  /// Adds an operator with `output_count` outputs.
  std::vector<Symbol> add(std::string_view op, const std::vector<Symbol>& inputs, const Attributes& attributes,
                          size_t output_count);
  /// Adds an operator that a plug-in must implement.
  std::vector<Symbol> add_custom(std::string domain, std::string type, const std::vector<Symbol>& inputs,
                                 Attributes attributes, std::vector<TensorType> output_types);

  /// The inferred type of `value`.
  TensorType type(const Symbol& value) const;

  /// The value of an attribute that names an element type, such as Cast's `to`.
  static int64_t type_code(DataType dtype);

 private:
  friend Graph take_graph(GraphBuilder&& builder);

  std::shared_ptr<Contents> contents_;
};

}  // namespace intarsia
