#pragma once

#include <memory_resource>
#include <unordered_map>

#include "base/limit_tracker.h"
#include "import/onnx/external_data.h"
#include "import/onnx/node_context.h"
#include "import/onnx/proto.h"

namespace intarsia::onnx {

/// State shared by all scopes of one import.
struct ImportState {
  const ModelProto& model;
  WeightSource weights;
  LimitTracker& limit_tracker;
};

/// The symbol table of one ONNX graph or function body while its nodes are converted into a Graph.
class GraphScope {
 public:
  /// Converts the model's main graph.
  static Graph import_main_graph(ImportState& state);

  /// Returns the values of this scope that `subgraph` captures, in the order of GraphProto::captures.
  Values get_captured_values(const GraphProto& subgraph);

  /// Converts `subgraph` into `target` and returns its outputs. `inputs` and `captured` must be values of `target`.
  Values instantiate(const GraphProto& subgraph, Graph& target, const Values& inputs, const Values& captured);

 private:
  struct Binding {
    Value* value = nullptr;                      ///< Null for a function input that the caller omitted.
    const EncodedTensor* initializer = nullptr;  ///< Non-null until it is decoded on first use.
    int packed_bits = 0;
  };
  /// A node's attributes by name, with references to the calling node's attributes resolved.
  using AttributeMap = std::map<std::string_view, const AttributeProto*>;

  GraphScope(ImportState& state, const GraphProto& proto, Graph& graph, const GraphScope* outer);

  void bind(std::string_view name, const Binding& binding);
  const Binding& resolve(std::string_view name);
  void convert_nodes();
  void convert_node(const NodeProto& node, const std::string& name);
  AttributeMap resolve_attributes(const NodeProto& node) const;
  NodeCall make_node_call(const NodeProto& node, const std::string& name, int& result_bits);
  Values call_function(const NodeProto& node, const FunctionProto& function);
  Values emit_custom(const NodeProto& node, const NodeCall& call);
  Value* assign_name(Value* value, std::string_view name);
  Values resolve_outputs();

  ImportState& state_;
  const GraphProto& proto_;
  Graph& graph_;
  const Opsets* opsets_;
  const AttributeMap* caller_attributes_;
  size_t depth_;
  bool is_inlined_;  ///< Whether `graph_` is shared with the outer scope, so that value names could collide.
  // An arena, because freeing entries individually in hash order would fragment the heap for the rest of the load.
  std::pmr::monotonic_buffer_resource memory_;
  std::pmr::unordered_map<std::string_view, Binding> bindings_{&memory_};
  std::pmr::unordered_map<std::string_view, const ValueInfo*> declarations_{&memory_};
};

}  // namespace intarsia::onnx
