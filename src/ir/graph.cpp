#include "ir/graph.h"

#include <algorithm>

#include "base/checked_math.h"
#include "base/error.h"

namespace intarsia {
namespace {

/// Below 2^56 elements, passes may add dimensions and compute byte sizes without overflow checks.
void require_addressable(const TensorType& type) {
  if (checked_positive_product(type.shape) > int64_t{1} << 56) {
    fail(ErrorCode::resource_exhausted, "{} is too large: the maximum is 2^56 elements", to_string(type));
  }
}

Types infer_outputs(const Node& node) {
  try {
    Types types = node.op.infer(Inputs(node.operands()));
    std::ranges::for_each(types, require_addressable);
    return types;
  } catch (const Error& error) {
    rethrow_with_context(node.get_label(), error);
  }
}

void redirect_output_use(Value*& slot, Value* to) {
  --slot->output_use_count;
  ++to->output_use_count;
  slot = to;
}

}  // namespace

std::vector<Operand> Node::operands() const {
  std::vector<Operand> operands;
  operands.reserve(inputs.size());
  for (const Value* input : inputs) operands.push_back(input ? input->operand() : Operand{});
  return operands;
}

std::string Node::get_label() const {
  return name.empty() ? std::string(op.name()) : std::format("{} \"{}\"", op.name(), name);
}

Value* Graph::create_value(std::string name, TensorType type) {
  require_addressable(type);
  values_.push_back({.id = static_cast<uint32_t>(values_.size()), .name = std::move(name), .type = std::move(type)});
  return &values_.back();
}

void Graph::link_inputs(Node& node) {
  node.uses.assign(node.inputs.size(), {&node});
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    if (node.inputs[i]) node.inputs[i]->users.add(node.uses[i]);
  }
}

void Graph::unlink_inputs(Node& node) {
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    if (node.inputs[i]) node.inputs[i]->users.remove(node.uses[i]);
  }
}

Value* Graph::add_input(std::string name, TensorType type, std::vector<std::string> dim_names) {
  Value* value = create_value(name, std::move(type));
  inputs_.push_back({std::move(name), value, std::move(dim_names)});
  return value;
}

Value* Graph::add_constant(TensorPtr tensor, std::string name) {
  Value* value = create_value(std::move(name), tensor->type());
  value->constant = std::move(tensor);
  return value;
}

void Graph::add_output(std::string name, Value* value, std::vector<std::string> dim_names,
                       std::optional<Shape> declared_shape) {
  outputs_.push_back({std::move(name), value, std::move(dim_names), std::move(declared_shape)});
  ++value->output_use_count;
}

Value* Graph::add_state(std::string name, TensorPtr initial) {
  Value* value = create_value(std::move(name), initial->type());
  states_.push_back({value, value, std::move(initial)});
  ++value->output_use_count;
  return value;
}

void Graph::set_next_state(const Value* current, Value* next) {
  redirect_output_use(std::ranges::find(states_, current, &State::current)->next, next);
}

Node& Graph::add_node(Op op, std::vector<Value*> inputs, std::string name, const Node* before) {
  Node new_node{static_cast<uint32_t>(node_iterators_.size()), std::move(name), std::move(op), std::move(inputs), {}};
  Types types = infer_outputs(new_node);
  node_iterators_.push_back(nodes_.insert(before ? node_iterators_[before->id] : nodes_.end(), std::move(new_node)));
  Node& node = *node_iterators_.back();
  link_inputs(node);
  for (TensorType& type : types) {
    node.outputs.push_back(create_value({}, std::move(type)));
    node.outputs.back()->producer = &node;
  }
  return node;
}

Value* Graph::add(Op op, std::vector<Value*> inputs, std::string name, const Node* before) {
  return add_node(std::move(op), std::move(inputs), std::move(name), before).outputs[0];
}

void Graph::reinfer_types(Node& node) {
  Types types = infer_outputs(node);
  if (types.size() != node.outputs.size()) {
    fail(ErrorCode::internal, "{}: output count changed from {} to {}", node.get_label(), node.outputs.size(),
         types.size());
  }
  for (size_t i = 0; i < types.size(); ++i) node.outputs[i]->type = std::move(types[i]);
}

void Graph::rewrite(Node& node, Op op, std::vector<Value*> inputs) {
  unlink_inputs(node);
  node.op = std::move(op);
  node.inputs = std::move(inputs);
  link_inputs(node);
  reinfer_types(node);
}

void Graph::set_input(Node& node, size_t index, Value* value) {
  if (index >= node.inputs.size()) {
    unlink_inputs(node);
    node.inputs.resize(index + 1);
    link_inputs(node);
  }
  if (node.inputs[index]) node.inputs[index]->users.remove(node.uses[index]);
  node.inputs[index] = value;
  if (value) value->users.add(node.uses[index]);
}

void Graph::replace_uses(Value* from, Value* to) {
  if (from == to) return;
  while (const Use* use = from->users.first_) {
    set_input(*use->node, use - use->node->uses.data(), to);
  }
  if (to->name.empty()) to->name = from->name;
  if (from->output_use_count == 0) return;
  for (IoInfo& output : outputs_) {
    if (output.value == from) redirect_output_use(output.value, to);
  }
  for (State& state : states_) {
    if (state.next == from) redirect_output_use(state.next, to);
  }
}

void Graph::erase(Node& node) {
  for (Value* output : node.outputs) {
    if (output->is_used()) fail(ErrorCode::internal, "cannot erase {}: its outputs still have uses", node.get_label());
    output->producer = nullptr;
  }
  unlink_inputs(node);
  for (Value* input : node.inputs) {
    if (input && !input->is_used()) input->constant.reset();
  }
  nodes_.erase(node_iterators_[node.id]);
}

}  // namespace intarsia
