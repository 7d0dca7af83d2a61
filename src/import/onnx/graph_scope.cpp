#include "import/onnx/graph_scope.h"

#include <algorithm>
#include <ranges>
#include <unordered_set>

#include "import/onnx/converter_registry.h"
#include "import/onnx/element_type.h"
#include "import/onnx/tensor_proto.h"
#include "import/onnx/topological_sort.h"
#include "ops/custom.h"
#include "ops/elementwise/cast.h"
#include "ops/support/operand_checks.h"

namespace intarsia::onnx {
namespace {

TensorType get_declared_type(const ValueInfo& info, std::string_view role) {
  try {
    if (!info.container.empty()) fail(ErrorCode::unsupported, "{}s are not supported", info.container);
    const DataType dtype = to_data_type(info.element_type);
    return info.shape ? ops::make_rearranged_type({dtype}, *info.shape) : TensorType::unranked(dtype);
  } catch (const Error& error) {
    rethrow_with_context(std::format("{} \"{}\"", role, info.name), error);
  }
}

bool has_declared_type(const ValueInfo& info) { return info.element_type != 0 || !info.container.empty(); }

int64_t get_opset(const Opsets& opsets, std::string_view domain) {
  const auto found = opsets.find(domain);
  if (!domain.empty()) return found == opsets.end() ? 1 : found->second;
  INTARSIA_REQUIRE(found != opsets.end(), "the model imports no opset for the default domain");
  if (found->second > max_supported_opset) {
    fail(ErrorCode::unsupported,
         "opset {} is newer than {}, the latest supported; export the model with an older opset", found->second,
         max_supported_opset);
  }
  return found->second;
}

}  // namespace

GraphScope::GraphScope(ImportState& state, const GraphProto& proto, Graph& graph, const GraphScope* outer)
    : state_(state),
      proto_(proto),
      graph_(graph),
      opsets_(outer ? outer->opsets_ : &state.model.opsets),
      caller_attributes_(outer ? outer->caller_attributes_ : nullptr),
      depth_(outer ? outer->depth_ + 1 : 0),
      is_inlined_(outer && &outer->graph_ == &graph) {
  check_nesting_limit(state.limit_tracker.limits(), depth_);
  bindings_.reserve(proto.initializers.size() + proto.nodes.size());
  for (const auto& [name, tensor] : proto.initializers) bindings_[name] = {.initializer = &tensor};
  for (const auto* infos : {&proto.value_infos, &proto.outputs}) {
    for (const ValueInfo& info : *infos) {
      if (has_declared_type(info)) declarations_[info.name] = &info;
    }
  }
}

Graph GraphScope::import_main_graph(ImportState& state) {
  Graph graph;
  const GraphProto& proto = state.model.graph;
  GraphScope scope(state, proto, graph, nullptr);
  for (const ValueInfo& input : proto.inputs) {
    // Older files also list initializers as graph inputs.
    const auto bound = scope.bindings_.find(input.name);
    if (bound != scope.bindings_.end() && bound->second.initializer) continue;
    scope.bind(input.name,
               {graph.add_input(std::string(input.name), get_declared_type(input, "input"), input.dim_names)});
  }
  for (const ValueInfo& output : proto.outputs) {
    if (has_declared_type(output)) get_declared_type(output, "output");
  }
  INTARSIA_REQUIRE(!proto.outputs.empty(), "the graph has no outputs");
  scope.convert_nodes();
  const Values results = scope.resolve_outputs();
  std::unordered_set<std::string_view> output_names;
  for (const auto& [output, result] : std::views::zip(proto.outputs, results)) {
    if (!output_names.insert(output.name).second) continue;
    graph.add_output(std::string(output.name), result, output.dim_names, output.shape);
  }
  return graph;
}

Values GraphScope::get_captured_values(const GraphProto& subgraph) {
  Values values;
  for (const std::string_view name : subgraph.captures) values.push_back(resolve(name).value);
  return values;
}

Values GraphScope::instantiate(const GraphProto& subgraph, Graph& target, const Values& inputs,
                               const Values& captured) {
  GraphScope inner(state_, subgraph, target, this);
  for (size_t i = 0; i < captured.size(); ++i) {
    inner.bind(subgraph.captures[i], {captured[i], nullptr, resolve(subgraph.captures[i]).packed_bits});
  }
  // Any remaining subgraph inputs must be initializers.
  INTARSIA_REQUIRE(inputs.size() <= subgraph.inputs.size(), "the subgraph accepts at most {} inputs, got {}",
                   subgraph.inputs.size(), inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) inner.bindings_[subgraph.inputs[i].name] = {inputs[i]};
  inner.convert_nodes();
  return inner.resolve_outputs();
}

void GraphScope::bind(std::string_view name, const Binding& binding) {
  INTARSIA_REQUIRE(bindings_.emplace(name, binding).second, "\"{}\" is defined twice", name);
}

const GraphScope::Binding& GraphScope::resolve(std::string_view name) {
  const auto found = bindings_.find(name);
  INTARSIA_REQUIRE(found != bindings_.end(), "tensor \"{}\" is not defined", name);
  Binding& binding = found->second;
  if (!binding.initializer) return binding;
  try {
    DecodedTensor decoded = decode_tensor(*binding.initializer, state_.weights, state_.limit_tracker);
    binding = {assign_name(graph_.add_constant(std::move(decoded.tensor)), name), nullptr, decoded.packed_bits};
    return binding;
  } catch (const Error& error) {
    rethrow_with_context(std::format("initializer \"{}\"", name), error);
  }
}

void GraphScope::convert_nodes() {
  for (const NodeProto* node : sort_topologically(proto_.nodes)) {
    state_.limit_tracker.add_node(node->inputs.size() + node->outputs.size());
    const std::string name(node->name.empty() && !node->outputs.empty() ? node->outputs[0] : node->name);
    try {
      convert_node(*node, name);
    } catch (const Error& error) {
      rethrow_with_node_context(node->type, name, error);
    }
  }
}

void GraphScope::convert_node(const NodeProto& node, const std::string& name) {
  const OpConverter* converter = find_converter(node.domain, node.type);
  const FunctionProto* function = converter ? nullptr : state_.model.find_function(node);
  int packed_bits = 0;
  Values results;
  if (function) {
    results = call_function(node, *function);
  } else {
    const NodeCall call = make_node_call(node, name, packed_bits);
    NodeContext context(graph_, call);
    results = converter ? run_converter(*converter, context) : emit_custom(node, call);
  }
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    if (node.outputs[i].empty()) continue;
    INTARSIA_REQUIRE(i < results.size() && results[i], "the operator does not produce output {}", i);
    const bool is_8_bit = size_of(results[i]->type.dtype) == 1;
    bind(node.outputs[i], {assign_name(results[i], node.outputs[i]), nullptr, is_8_bit ? packed_bits : 0});
  }
}

GraphScope::AttributeMap GraphScope::resolve_attributes(const NodeProto& node) const {
  AttributeMap attributes;
  for (const AttributeProto& attribute : node.attributes) {
    if (attribute.reference.empty()) {
      attributes[attribute.name] = &attribute;
      continue;
    }
    INTARSIA_REQUIRE(caller_attributes_, "attribute {} has ref_attr_name outside a function body", attribute.name);
    const auto caller_attribute = caller_attributes_->find(attribute.reference);
    if (caller_attribute == caller_attributes_->end()) continue;
    if (caller_attribute->second->graph)
      fail(ErrorCode::unsupported, "passing a graph attribute to a function is not supported");
    attributes[attribute.name] = caller_attribute->second;
  }
  return attributes;
}

NodeCall GraphScope::make_node_call(const NodeProto& node, const std::string& name, int& result_bits) {
  NodeCall call{node.domain, node.type, name, get_opset(*opsets_, node.domain)};
  call.scope = this;
  for (const std::string_view input : node.inputs) {
    const Binding binding = input.empty() ? Binding{} : resolve(input);
    call.inputs.push_back(binding.value);
    call.input_bits.push_back(binding.packed_bits);
  }
  // Data-movement ops preserve the sub-byte width.
  if (!node.inputs.empty() && node.type != "Cast") result_bits = call.input_bits[0];
  for (const std::string_view output : node.outputs) call.outputs.push_back(!output.empty());
  for (const auto& [key, attribute] : resolve_attributes(node)) {
    if (attribute->value) {
      call.attributes.emplace_back(std::string(key), Attribute::copy(*attribute->value));
    }
    if (attribute->graph) call.graphs.emplace_back(key, attribute->graph.get());
    if (attribute->tensor) {
      DecodedTensor decoded = decode_tensor(*attribute->tensor, state_.weights, state_.limit_tracker);
      call.tensors.emplace_back(key, std::move(decoded.tensor));
      result_bits = decoded.packed_bits;
    }
  }
  return call;
}

Values GraphScope::call_function(const NodeProto& node, const FunctionProto& function) {
  AttributeMap attributes = resolve_attributes(node);
  for (const AttributeProto& attribute : function.defaults) attributes.emplace(attribute.name, &attribute);
  GraphScope body(state_, function.body, graph_, this);
  body.opsets_ = &function.opsets;
  body.caller_attributes_ = &attributes;

  const std::vector<ValueInfo>& parameters = function.body.inputs;
  INTARSIA_REQUIRE(node.inputs.size() <= parameters.size(), "the function accepts at most {} inputs, got {}",
                   parameters.size(), node.inputs.size());
  for (size_t i = 0; i < parameters.size(); ++i) {
    body.bind(parameters[i].name,
              i < node.inputs.size() && !node.inputs[i].empty() ? resolve(node.inputs[i]) : Binding{});
  }
  body.convert_nodes();
  return body.resolve_outputs();
}

Values GraphScope::emit_custom(const NodeProto& node, const NodeCall& call) {
  if (!call.tensors.empty() || !call.graphs.empty()) {
    fail(ErrorCode::unsupported, "tensor and graph attributes of custom operators are not supported");
  }
  ops::Custom custom{std::string(node.domain), std::string(node.type), call.attributes};
  const DataType assumed_dtype =
      !call.inputs.empty() && call.inputs[0] ? call.inputs[0]->type.dtype : DataType::float32;
  for (const std::string_view output : node.outputs) {
    const auto declared = declarations_.find(output);
    custom.declared_outputs.push_back(declared == declarations_.end() ? TensorType::unranked(assumed_dtype)
                                                                      : get_declared_type(*declared->second, "output"));
  }
  return graph_.add_node(std::move(custom), call.inputs, call.name).outputs;
}

Value* GraphScope::assign_name(Value* value, std::string_view name) {
  if (is_inlined_ || (value->constant && !value->name.empty())) return value;
  // A no-op node returns its input, which already has a name. An identity Cast keeps both names available as extra
  // outputs until the passes remove it.
  if (!value->name.empty()) value = graph_.add(ops::Cast{value->type.dtype}, {value}, std::string(name));
  value->name = name;
  return value;
}

Values GraphScope::resolve_outputs() {
  Values values;
  for (const ValueInfo& output : proto_.outputs) {
    values.push_back(resolve(output.name).value);
    INTARSIA_REQUIRE(values.back(), "output \"{}\" refers to an omitted input", output.name);
  }
  return values;
}

}  // namespace intarsia::onnx
