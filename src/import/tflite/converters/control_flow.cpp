#include "ops/control_flow/control_flow.h"

#include <algorithm>

#include "import/tflite/converter_registry.h"

namespace intarsia::tflite {
namespace {

using Bindings = std::vector<Binding>;

Bindings resolve_inputs(NodeContext& node, size_t first) {
  Bindings bindings;
  for (size_t i = first; i < node.input_count(); ++i) bindings.push_back(node.scope().resolve(node.input_index(i)));
  return bindings;
}

/// Returns the values of `results`. Resource variable handles are bound here and returned as null.
Values bind_outputs(NodeContext& node, const Bindings& results) {
  Values outputs;
  for (const Binding& result : results) {
    if (!result.value) node.scope().bind(node.output_index(outputs.size()), result);
    outputs.push_back(result.value);
  }
  return outputs;
}

/// Returns the name of the variable whose handle is input 0.
std::string get_variable_name(NodeContext& node) {
  const Binding& handle = node.scope().resolve(node.input_index(0));
  INTARSIA_REQUIRE(!handle.value, "input 0 must be a resource variable handle");
  return handle.variable;
}

Values convert_var_handle(NodeContext& node) {
  const auto& options = node.options<schema::VarHandleOptions>();
  const std::string container = to_std_string(options.container());
  return bind_outputs(node, {{nullptr, (container.empty() ? "" : container + ":") + to_std_string(options.name())}});
}

Values convert_read_variable(NodeContext& node) {
  const auto& variables = node.scope().target().variables;
  const auto found = variables.find(get_variable_name(node));
  if (found == variables.end())
    fail(ErrorCode::unsupported, "variable \"{}\" has no initial value", get_variable_name(node));
  return {found->second};
}

Values convert_assign_variable(NodeContext& node) {
  TargetGraph& target = node.scope().target();
  const std::string name = get_variable_name(node);
  Value* next = node.input(1);
  if (const auto found = target.variable_states.find(name); found != target.variable_states.end()) {
    const TensorType& type = found->second->type;
    const bool is_shape_compatible =
        !next->type.has_rank || std::ranges::equal(next->type.shape, type.shape, are_dims_compatible);
    if (!is_shape_compatible || next->type.dtype != type.dtype)
      fail(ErrorCode::unsupported, "changing variable \"{}\" from {} to {} is not supported", name, to_string(type),
           to_string(next->type));
    next = node.convert_to_type(next, type);
  }
  target.variables[name] = next;
  return {};
}

/// Evaluates the initialization subgraph at import time. The values that it assigns become the initial states.
Values convert_call_once(NodeContext& node) {
  TargetGraph& target = node.scope().target();
  if (!target.can_have_states) fail(ErrorCode::unsupported, "CALL_ONCE is supported only in the main subgraph");
  Graph graph;
  TargetGraph initializer{graph};
  node.scope().make_nested_scope(node.options<schema::CallOnceOptions>().subgraph(), initializer).convert({});
  LimitTracker& limit_tracker = node.scope().state().limit_tracker;
  for (const Node& init_node : graph.nodes()) {
    if (!init_node.op.can_evaluate())
      fail(ErrorCode::unsupported, "{} in the initialization subgraph cannot be evaluated at load time",
           init_node.op.name());
    for (const TensorType& type : init_node.op.infer(Inputs(init_node.operands()))) {
      if (!type.is_static())
        fail(ErrorCode::unsupported, "{} in the initialization subgraph has a dynamic output shape",
             init_node.op.name());
      limit_tracker.add_generated(type);
    }
    const std::vector<TensorPtr> results = init_node.op.compute(Inputs(init_node.operands()));
    for (size_t i = 0; i < results.size(); ++i) {
      limit_tracker.add_constant(results[i]->type());
      init_node.outputs[i]->constant = results[i];
      init_node.outputs[i]->type = results[i]->type();
    }
  }
  for (const auto& [name, value] : initializer.variables) {
    target.variables[name] = target.variable_states[name] = target.graph.add_state(name, value->constant->to_owned());
  }
  return {};
}

/// Returns a subgraph's full argument or result list: `tensors`, followed by the value of every variable.
Bindings append_variables(Bindings tensors, const TargetGraph& target) {
  for (const auto& [name, value] : target.variables) tensors.push_back({value});
  return tensors;
}

/// The inverse of `append_variables`: moves the trailing values into `target.variables` and returns the rest.
Bindings extract_variables(Bindings all, TargetGraph& target) {
  auto value = all.end() - std::ssize(target.variables);
  const auto first = value;
  for (auto& [name, variable] : target.variables) variable = (value++)->value;
  all.erase(first, all.end());
  return all;
}

/// Converts `subgraph` into `graph`. Both `inputs` and the result include the variables.
Bindings convert_subgraph_call(NodeContext& node, int64_t subgraph, Graph& graph, const Bindings& inputs) {
  TargetGraph inner{.graph = graph, .variables = node.scope().target().variables};
  const Bindings outputs = node.scope().make_nested_scope(subgraph, inner).convert(extract_variables(inputs, inner));
  if (inner.variables.size() != node.scope().target().variables.size()) {
    fail(ErrorCode::unsupported, "initializing a variable inside IF or WHILE is not supported");
  }
  return append_variables(outputs, inner);
}

/// Maps the read-only value `outer` into `graph`. A constant is shared, so that it can be prepacked. Any other value
/// becomes an input and is appended to `arguments`.
Binding capture_binding(const Binding& outer, Graph& graph, Values& arguments) {
  if (!outer.value) return outer;
  if (outer.value->constant) return {graph.add_constant(outer.value->constant)};
  arguments.push_back(outer.value);
  return {graph.add_input({}, outer.value->type)};
}

Values convert_if(NodeContext& node) {
  const auto& options = node.options<schema::IfOptions>();
  const Bindings outer = append_variables(resolve_inputs(node, 1), node.scope().target());
  Values arguments;
  const auto convert_branch = [&](int64_t subgraph) {
    auto graph = std::make_shared<Graph>();
    arguments = {node.input(0)};
    Bindings inputs;
    for (const Binding& binding : outer) inputs.push_back(capture_binding(binding, *graph, arguments));
    for (const Binding& output : convert_subgraph_call(node, subgraph, *graph, inputs)) {
      if (!output.value)
        fail(ErrorCode::unsupported, "returning a resource variable handle from a branch is not supported");
      graph->add_output({}, output.value);
    }
    return graph;
  };
  const ops::If op{convert_branch(options.then_subgraph()), convert_branch(options.else_subgraph())};
  Bindings results;
  for (Value* result : node.emit_unfolded(op, arguments)) results.push_back({result});
  return bind_outputs(node, extract_variables(results, node.scope().target()));
}

/// Converts WHILE to a Loop whose body runs the body subgraph and then the condition subgraph.
class WhileConverter {
 public:
  explicit WhileConverter(NodeContext& node) : node_(node), options_(node.options<schema::WhileOptions>()) {
    outer_ = append_variables(resolve_inputs(node, 0), node.scope().target());
    first_condition_ = emit_condition(node.graph(), outer_);
    const schema::Subgraph& body =
        get_entry(node.scope().state().file.model().subgraphs(), options_.body_subgraph(), "subgraph");
    const Integers inputs = to_vector(body.inputs());
    const Integers outputs = to_vector(body.outputs());
    INTARSIA_REQUIRE(inputs.size() == node.input_count() && outputs.size() == inputs.size(),
                     "the body subgraph must have {} inputs and outputs, got {} and {}", node.input_count(),
                     inputs.size(), outputs.size());
    for (size_t i = 0; i < outer_.size(); ++i) {
      if (outer_[i].value && (i >= inputs.size() || inputs[i] != outputs[i]))
        carried_.emplace(i, outer_[i].value->type);
    }
  }

  Values emit() {
    while (!convert_body()) {
    }
    const Values results = node_.emit_unfolded(ops::Loop{body_, carried_.size()}, arguments_);
    auto result = results.begin();
    for (const auto& [index, type] : carried_) outer_[index] = {*result++};
    return bind_outputs(node_, extract_variables(outer_, node_.scope().target()));
  }

 private:
  /// Evaluates the condition in `graph`, and updates the variables among `values`.
  Value* emit_condition(Graph& graph, Bindings& values) {
    const Bindings results = convert_subgraph_call(node_, options_.condition_subgraph(), graph, values);
    const auto variables = std::ssize(node_.scope().target().variables);
    INTARSIA_REQUIRE(std::ssize(results) == variables + 1 && results[0].value,
                     "the condition subgraph must return one tensor");
    std::copy(results.begin() + 1, results.end(), values.end() - variables);
    return ops::OpBuilder(graph).reshape(results[0].value, {});
  }

  /// Returns false if a loop-carried tensor's shape changed. Its type is then relaxed for the next attempt.
  bool convert_body() {
    body_ = std::make_shared<Graph>();
    body_->add_input("iteration", {DataType::int64});
    body_->add_input("condition", {DataType::boolean});
    arguments_ = {nullptr, first_condition_};
    Bindings inputs(outer_.size());
    for (const auto& [index, type] : carried_) {
      inputs[index] = {body_->add_input({}, type)};
      arguments_.push_back(outer_[index].value);
    }
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (!carried_.contains(i)) inputs[i] = capture_binding(outer_[i], *body_, arguments_);
    }
    Bindings outputs = convert_subgraph_call(node_, options_.body_subgraph(), *body_, inputs);
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (!inputs[i].value != !outputs[i].value || inputs[i].variable != outputs[i].variable) {
        fail(ErrorCode::unsupported, "changing a resource variable handle between iterations is not supported");
      }
    }
    body_->add_output("condition", emit_condition(*body_, outputs));
    bool converged = true;
    for (auto& [index, type] : carried_) {
      body_->add_output({}, outputs[index].value);
      const TensorType joined_type = ops::join_types(type, outputs[index].value->type);
      converged = converged && joined_type == type;
      type = joined_type;
    }
    return converged;
  }

  NodeContext& node_;
  const schema::WhileOptions& options_;
  Bindings outer_;
  Value* first_condition_;
  std::map<size_t, TensorType> carried_;  ///< Loop-carried tensors, by index in `outer_`.
  std::shared_ptr<Graph> body_;
  Values arguments_;
};

/// Inlines the decomposition subgraph of a composite operator, such as attention.
Values convert_composite(NodeContext& node) {
  const schema::CompositeOptions* options = node.op().more_options_as_CompositeOptions();
  INTARSIA_REQUIRE(options, "StableHLOCompositeOptions is missing");
  return bind_outputs(
      node,
      node.scope().make_nested_scope(options->subgraph(), node.scope().target()).convert(resolve_inputs(node, 0)));
}

}  // namespace

OpConverters get_control_flow_converters() {
  static constexpr OpConverter converters[] = {
      {"ASSIGN_VARIABLE", convert_assign_variable, "The variable's type and shape must not change"},
      {"CALL_ONCE", convert_call_once},
      {"IF", convert_if},
      {"READ_VARIABLE", convert_read_variable},
      {"STABLEHLO_COMPOSITE", convert_composite},
      {"VAR_HANDLE", convert_var_handle},
      {"WHILE", [](NodeContext& node) { return WhileConverter(node).emit(); }},
  };
  return converters;
}

}  // namespace intarsia::tflite
