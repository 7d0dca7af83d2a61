#include "import/tflite/graph_scope.h"

#include "import/tflite/converter_registry.h"
#include "import/tflite/custom_options.h"
#include "ops/custom.h"

namespace intarsia::tflite {
namespace {

Values emit_custom(NodeContext& node, const std::string& name, Attributes attributes) {
  ops::Custom custom{"tflite", name, std::move(attributes)};
  for (size_t i = 0; i < node.output_count(); ++i) custom.declared_outputs.push_back(node.output_type(i));
  Values inputs;
  for (size_t i = 0; i < node.input_count(); ++i) inputs.push_back(node.has_input(i) ? node.input(i) : nullptr);
  return node.emit_unfolded(std::move(custom), std::move(inputs));
}

/// An unsupported operator is recorded and emitted as a custom op, so that the rest of the model is checked too.
Values emit_operator(NodeContext& node, const std::string& name) {
  ImportState& state = node.scope().state();
  const OpConverter* converter = find_converter(name);
  if (!converter && state.file.is_custom(node.op())) {
    state.custom_operators.insert(name);
    return emit_custom(node, name, parse_custom_options(state.file.get_custom_options(node.op())));
  }
  if (!converter) {
    state.unsupported.insert(name);
    return emit_custom(node, name, {});
  }
  try {
    for (size_t i = 0; i < node.input_count() && !converter->supports_complex; ++i) {
      if (node.has_input(i) && is_complex(node.input_tensor(i)))
        fail(ErrorCode::unsupported, "complex inputs are not supported");
    }
    return converter->convert(node);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::unsupported) throw;
    state.unsupported.insert(std::format("{} ({})", name, error.what()));
    return emit_custom(node, name, {});
  }
}

}  // namespace

GraphScope::GraphScope(ImportState& state, int64_t subgraph, TargetGraph& target, size_t depth)
    : state_(state),
      subgraph_(get_entry(state.file.model().subgraphs(), subgraph, "subgraph")),
      target_(target),
      depth_(depth) {
  check_nesting_limit(state.limit_tracker.limits(), depth);
}

std::vector<Binding> GraphScope::convert(const std::vector<Binding>& inputs) {
  const Integers input_tensors = to_vector(subgraph_.inputs());
  INTARSIA_REQUIRE(input_tensors.size() == inputs.size(), "the subgraph expects {} inputs, got {}",
                   input_tensors.size(), inputs.size());
  for (size_t i = 0; i < input_tensors.size(); ++i) bind(input_tensors[i], inputs[i]);
  for (size_t i = 0; i < get_size(subgraph_.operators()); ++i) convert_operator(*subgraph_.operators()->Get(i));
  std::vector<Binding> outputs;
  for (const int64_t tensor_index : to_vector(subgraph_.outputs())) outputs.push_back(resolve(tensor_index));
  return outputs;
}

void GraphScope::convert_operator(const schema::Operator& op) {
  state_.limit_tracker.add_node(get_size(op.inputs()) + get_size(op.outputs()));
  const std::string type = state_.file.get_op_name(op);
  const Integers outputs = to_vector(op.outputs());
  const std::string name = outputs.empty() ? "" : to_std_string(tensor(outputs[0]).name());
  try {
    NodeContext node(*this, op, name);
    const Values results = emit_operator(node, type);
    INTARSIA_REQUIRE(results.size() >= outputs.size(), "the operator produces {} outputs, but the model declares {}",
                     results.size(), outputs.size());
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (results[i]) bind(outputs[i], {node.convert_to_type(results[i], node.output_type(i))});
    }
  } catch (const Error& error) {
    rethrow_with_context(std::format("{} \"{}\"", type, name), error);
  }
}

const Binding& GraphScope::resolve(int64_t index) {
  if (const auto found = bindings_.find(index); found != bindings_.end()) return found->second;
  const schema::Tensor& source = tensor(index);
  if (source.is_variable()) {
    if (!target_.can_have_states) fail(ErrorCode::unsupported, "variable tensors inside IF or WHILE are not supported");
    states_[index] = target_.graph.add_state(to_std_string(source.name()),
                                             make_initial_value(state_.file, source, state_.limit_tracker));
    state_.limit_tracker.add_constant(states_[index]->type);
    bind(index, {states_[index]});
  } else {
    TensorPtr constant = load_constant(state_.file, source, state_.limit_tracker);
    INTARSIA_REQUIRE(constant, "tensor {} (\"{}\") is read before it is written", index, to_std_string(source.name()));
    state_.limit_tracker.add_constant(constant->type());
    bind(index, {target_.graph.add_constant(std::move(constant))});
  }
  return bindings_[index];
}

Value* GraphScope::resolve_value(int64_t index) {
  Value* found = resolve(index).value;
  INTARSIA_REQUIRE(found, "tensor {} is a resource variable handle; expected a numeric tensor", index);
  return found;
}

void GraphScope::bind(int64_t index, Binding binding) {
  const schema::Tensor& source = tensor(index);
  if (binding.value && binding.value->name.empty()) binding.value->name = to_std_string(source.name());
  bindings_[index] = std::move(binding);
}

void GraphScope::assign_variable(int64_t index, Value* next) {
  INTARSIA_REQUIRE(states_.contains(index), "tensor {} (\"{}\") must be a variable", index,
                   to_std_string(tensor(index).name()));
  target_.graph.set_next_state(states_[index], next);
  bindings_[index] = {next};
}

}  // namespace intarsia::tflite
