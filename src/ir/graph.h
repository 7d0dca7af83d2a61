#pragma once

#include <deque>
#include <list>

#include "ir/op.h"
#include "ir/use_list.h"

namespace intarsia {

/// A tensor in a graph: an input, a constant, or one node's output. Only Graph modifies the use-def links.
struct Value {
  uint32_t id = 0;  ///< Less than Graph::value_count(), for indexing side tables.
  std::string name;
  TensorType type;
  TensorPtr constant;
  Node* producer = nullptr;
  UseList users;
  int output_use_count = 0;  ///< Number of uses as a graph output or as a next state.

  /// The only node that uses this value, or null if it has any other use. A rewrite may fuse only such a value.
  Node* get_single_user() const { return users.size() == 1 && output_use_count == 0 ? *users.begin() : nullptr; }
  bool is_used() const { return !users.empty() || output_use_count > 0; }
  Operand operand() const { return {&type, constant ? constant->ref().data() : nullptr}; }
};

struct Node {
  uint32_t id = 0;  ///< Less than Graph::node_count(), for indexing side tables.
  std::string name;
  Op op;
  std::vector<Value*> inputs;  ///< Null where an optional input is omitted.
  std::vector<Value*> outputs;
  std::vector<Use> uses;  ///< One per input.

  /// Null when the input is omitted.
  Value* input(size_t index) const { return index < inputs.size() ? inputs[index] : nullptr; }
  std::vector<Operand> operands() const;
  /// `Conv "layer1"`, for messages.
  std::string get_label() const;
};

/// A graph input or output as callers see it. The name is preserved when a rewrite replaces the value.
struct IoInfo {
  std::string name;
  Value* value = nullptr;
  std::vector<std::string> dim_names;  ///< Empty, or one per axis ("" for an unnamed axis).
  /// An output's shape as the file declares it. It is often wrong, so it only completes displayed shapes.
  std::optional<Shape> declared_shape;
};

/// A tensor that persists between runs in the working memory. Each run reads `current`, and `next`, which has the same
/// type, replaces it afterwards.
struct State {
  Value* current = nullptr;
  Value* next = nullptr;
  TensorPtr initial;
};

/// Nodes in topological order. A subgraph has no implicit captures: outer values are passed as its inputs. Value
/// pointers are valid for the lifetime of the graph, and node pointers until the node is erased.
class Graph {
 public:
  Graph() = default;
  Graph(Graph&&) = default;  // NOLINT(performance-noexcept-move-constructor): moving a deque allocates.
  Graph& operator=(Graph&&) = default;

  std::list<Node>& nodes() { return nodes_; }
  const std::list<Node>& nodes() const { return nodes_; }
  const std::vector<IoInfo>& inputs() const { return inputs_; }
  const std::vector<IoInfo>& outputs() const { return outputs_; }
  const std::vector<State>& states() const { return states_; }
  std::deque<Value>& values() { return values_; }
  size_t value_count() const { return values_.size(); }
  size_t node_count() const { return node_iterators_.size(); }

  Value* add_input(std::string name, TensorType type, std::vector<std::string> dim_names = {});
  Value* add_constant(TensorPtr tensor, std::string name = {});
  void add_output(std::string name, Value* value, std::vector<std::string> dim_names = {},
                  std::optional<Shape> declared_shape = {});
  /// Returns the state's `current`, which is also its `next` until `set_next_state`.
  Value* add_state(std::string name, TensorPtr initial);
  void set_next_state(const Value* current, Value* next);

  /// Inserts a node before `before`, or at the end, and infers its output types. If inference throws, the error names
  /// the node and the graph is unchanged.
  Node& add_node(Op op, std::vector<Value*> inputs, std::string name = {}, const Node* before = nullptr);
  /// `add_node`, returning the first output.
  Value* add(Op op, std::vector<Value*> inputs, std::string name = {}, const Node* before = nullptr);

  /// Reruns type inference for `node` after its input types were refined.
  void reinfer_types(Node& node);
  /// Replaces the operator and inputs of `node` in place, keeping its output values.
  void rewrite(Node& node, Op op, std::vector<Value*> inputs);
  void set_input(Node& node, size_t index, Value* value);
  /// Replaces all uses of `from`, including graph outputs, with `to`, which must be defined before them.
  void replace_uses(Value* from, Value* to);
  /// Removes a node whose outputs are unused, and frees the constants that only it used.
  void erase(Node& node);

 private:
  Value* create_value(std::string name, TensorType type);
  static void link_inputs(Node& node);
  static void unlink_inputs(Node& node);

  std::list<Node> nodes_;
  std::vector<std::list<Node>::iterator> node_iterators_;  // By node id.
  std::deque<Value> values_;
  std::vector<IoInfo> inputs_;
  std::vector<IoInfo> outputs_;
  std::vector<State> states_;
};

}  // namespace intarsia
