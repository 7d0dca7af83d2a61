#pragma once

#include <map>
#include <set>

#include "base/limit_tracker.h"
#include "import/tflite/model_file.h"
#include "ops/support/op_builder.h"

namespace intarsia::tflite {

using ops::Values;

/// State shared by all scopes of one import.
struct ImportState {
  const ModelFile& file;
  LimitTracker& limit_tracker;
  std::set<std::string> unsupported;       ///< Reported together at the end.
  std::set<std::string> custom_operators;  ///< Must be provided by plug-ins.
};

/// What a TFLite tensor is bound to: `value`, or if that is null, the resource variable named `variable`.
struct Binding {
  Value* value = nullptr;
  std::string variable;
};

/// A graph that subgraphs are converted into, and the current value of each resource variable in it.
struct TargetGraph {
  Graph& graph;
  bool can_have_states = false;  ///< False for a branch or a loop's body.
  std::map<std::string, Value*> variables;
  std::map<std::string, Value*> variable_states;  ///< Each variable's value at the start of a run.
};

/// The tensor bindings of one subgraph invocation while its operators are converted.
class GraphScope {
 public:
  GraphScope(ImportState& state, int64_t subgraph, TargetGraph& target, size_t depth = 0);

  ImportState& state() const { return state_; }
  TargetGraph& target() const { return target_; }
  const schema::Subgraph& subgraph() const { return subgraph_; }
  const schema::Tensor& tensor(int64_t index) const { return get_entry(subgraph_.tensors(), index, "tensor"); }

  /// Returns a scope for a subgraph that an operator of this scope calls.
  GraphScope make_nested_scope(int64_t subgraph, TargetGraph& target) const {
    return {state_, subgraph, target, depth_ + 1};
  }

  /// Converts the subgraph's operators for `inputs`, and returns its outputs.
  std::vector<Binding> convert(const std::vector<Binding>& inputs);

  /// Returns a tensor's binding, loading a constant or creating a state on first use. Throws if it has no producer.
  const Binding& resolve(int64_t index);
  /// Like `resolve`, but also throws for a resource variable.
  Value* resolve_value(int64_t index);
  void bind(int64_t index, Binding binding);
  /// Assigns `next` to the variable tensor `index`.
  void assign_variable(int64_t index, Value* next);

 private:
  void convert_operator(const schema::Operator& op);

  ImportState& state_;
  const schema::Subgraph& subgraph_;
  TargetGraph& target_;
  size_t depth_;
  std::map<int64_t, Binding> bindings_;
  std::map<int64_t, Value*> states_;  ///< The states of variable tensors, by tensor index.
};

}  // namespace intarsia::tflite
