#include "import/onnx/proto.h"

#include <algorithm>
#include <unordered_set>

#include "base/error.h"
#include "base/limit_tracker.h"
#include "import/onnx/protobuf_reader.h"

// The case labels are field numbers in onnx.proto. Fields that are not named here are skipped.
// NOLINTBEGIN(bugprone-switch-missing-default-case)
namespace intarsia::onnx {
namespace {

GraphProto decode_graph(std::string_view message, const Limits& limits, size_t depth);

std::string_view canonicalize_domain(std::string_view domain) { return domain == "ai.onnx" ? "" : domain; }

/// Returns the last length-delimited field with this `number`, or an empty view.
std::string_view find_bytes_field(std::string_view message, uint32_t number) {
  std::string_view found;
  for_each_field(message, [&](const Field& field) {
    if (field.number() == number) found = field.bytes();
  });
  return found;
}

AttributeProto decode_attribute(std::string_view message, const Limits& limits, size_t depth) {
  AttributeProto attribute;
  int64_t type = 0;
  std::vector<double> floats;
  std::vector<int64_t> integers;
  std::vector<std::string> strings;
  for_each_field(message, [&](const Field& field) {
    switch (field.number()) {
      case 1: attribute.name = field.bytes(); break;
      case 2:
        field.append_floats(floats);
        if (!floats.empty()) attribute.value = floats.back();
        break;
      case 3: attribute.value = field.get_int64(); break;
      case 4: attribute.value = std::string(field.bytes()); break;
      case 5: attribute.tensor = {field.bytes()}; break;
      case 6: attribute.graph = std::make_shared<GraphProto>(decode_graph(field.bytes(), limits, depth + 1)); break;
      case 7: field.append_floats(floats); break;
      case 8: field.append_integers(integers); break;
      case 9: strings.emplace_back(field.bytes()); break;
      case 20: type = field.get_int64(); break;
      case 21: attribute.reference = field.bytes(); break;
      case 22: attribute.tensor = {field.bytes(), true}; break;
    }
  });
  if (attribute.value) return attribute;

  // Serializers may omit a zero or an empty list, and early ones omitted `type`.
  enum AttributeType {
    float_type = 1,
    int_type = 2,
    string_type = 3,
    float_list_type = 6,
    int_list_type = 7,
    string_list_type = 8
  };
  if (type == float_type) attribute.value = 0.0;
  if (type == int_type) attribute.value = int64_t{0};
  if (type == string_type) attribute.value = std::string();
  if (type == float_list_type || !floats.empty()) attribute.value = std::move(floats);
  if (type == int_list_type || !integers.empty()) attribute.value = std::move(integers);
  if (type == string_list_type || !strings.empty()) attribute.value = std::move(strings);
  return attribute;
}

NodeProto decode_node(std::string_view message, const Limits& limits, size_t depth) {
  NodeProto node;
  for_each_field(message, [&](const Field& field) {
    switch (field.number()) {
      case 1: node.inputs.push_back(field.bytes()); break;
      case 2: node.outputs.push_back(field.bytes()); break;
      case 3: node.name = field.bytes(); break;
      case 4: node.type = field.bytes(); break;
      case 5: node.attributes.push_back(decode_attribute(field.bytes(), limits, depth)); break;
      case 7: node.domain = canonicalize_domain(field.bytes()); break;
      case 8: node.overload = field.bytes(); break;
    }
  });
  return node;
}

void decode_dimension(std::string_view message, ValueInfo& info) {
  int64_t& dim_size = info.shape->emplace_back(free_dim);
  std::string& name = info.dim_names.emplace_back();
  for_each_field(message, [&](const Field& field) {
    if (field.number() == 1) dim_size = std::max(field.get_int64(), free_dim);
    if (field.number() == 2) name = field.bytes();
  });
}

void decode_tensor_type(std::string_view message, ValueInfo& info) {
  for_each_field(message, [&](const Field& field) {
    if (field.number() == 1) info.element_type = field.get_int64();
    if (field.number() != 2) return;
    info.shape.emplace();
    info.dim_names.clear();
    for_each_field(field.bytes(), [&](const Field& dimension) {
      if (dimension.number() == 1) decode_dimension(dimension.bytes(), info);
    });
  });
}

ValueInfo decode_value_info(std::string_view message) {
  ValueInfo info{.name = find_bytes_field(message, 1)};
  for_each_field(find_bytes_field(message, 2), [&](const Field& field) {
    switch (field.number()) {
      case 1: decode_tensor_type(field.bytes(), info); break;
      case 4: info.container = "sequence"; break;
      case 5: info.container = "map"; break;
      case 8: info.container = "sparse tensor"; break;
      case 9: info.container = "optional"; break;
    }
  });
  return info;
}

std::vector<std::string_view> find_captured_names(const GraphProto& graph) {
  std::unordered_set<std::string_view> seen = {""};
  for (const ValueInfo& input : graph.inputs) seen.insert(input.name);
  for (const auto& [name, tensor] : graph.initializers) seen.insert(name);
  for (const NodeProto& node : graph.nodes) seen.insert(node.outputs.begin(), node.outputs.end());

  std::vector<std::string_view> captures;
  const auto record_use = [&](std::string_view name) {
    if (seen.insert(name).second) captures.push_back(name);
  };
  for (const NodeProto& node : graph.nodes) std::ranges::for_each(node.dependencies(), record_use);
  for (const ValueInfo& output : graph.outputs) record_use(output.name);
  return captures;
}

GraphProto decode_graph(std::string_view message, const Limits& limits, size_t depth) {
  check_nesting_limit(limits, depth);
  constexpr uint32_t tensor_name = 8;
  constexpr uint32_t sparse_values = 1;
  GraphProto graph;
  for_each_field(message, [&](const Field& field) {
    switch (field.number()) {
      case 1: graph.nodes.push_back(decode_node(field.bytes(), limits, depth)); break;
      case 5: graph.initializers.push_back({find_bytes_field(field.bytes(), tensor_name), {field.bytes()}}); break;
      case 11: graph.inputs.push_back(decode_value_info(field.bytes())); break;
      case 12: graph.outputs.push_back(decode_value_info(field.bytes())); break;
      case 13: graph.value_infos.push_back(decode_value_info(field.bytes())); break;
      case 15:
        graph.initializers.push_back(
            {find_bytes_field(find_bytes_field(field.bytes(), sparse_values), tensor_name), {field.bytes(), true}});
        break;
    }
  });
  if (depth > 0) graph.captures = find_captured_names(graph);
  return graph;
}

void decode_opset(std::string_view message, Opsets& opsets) {
  int64_t& version = opsets[canonicalize_domain(find_bytes_field(message, 1))];
  for_each_field(message, [&](const Field& field) {
    if (field.number() == 2) version = field.get_int64();
  });
}

void decode_function(std::string_view message, const Limits& limits, ModelProto& model) {
  std::string_view domain;
  std::string_view name;
  std::string_view overload;
  FunctionProto function;
  for_each_field(message, [&](const Field& field) {
    switch (field.number()) {
      case 1: name = field.bytes(); break;
      case 4: function.body.inputs.push_back({field.bytes()}); break;
      case 5: function.body.outputs.push_back({field.bytes()}); break;
      case 7: function.body.nodes.push_back(decode_node(field.bytes(), limits, 0)); break;
      case 9: decode_opset(field.bytes(), function.opsets); break;
      case 10: domain = canonicalize_domain(field.bytes()); break;
      case 11: function.defaults.push_back(decode_attribute(field.bytes(), limits, 0)); break;
      case 12: function.body.value_infos.push_back(decode_value_info(field.bytes())); break;
      case 13: overload = field.bytes(); break;
    }
  });
  model.functions[{domain, name, overload}] = std::move(function);
}

}  // namespace

std::vector<std::string_view> NodeProto::dependencies() const {
  std::vector<std::string_view> names = inputs;
  for (const AttributeProto& attribute : attributes) {
    if (attribute.graph) names.insert(names.end(), attribute.graph->captures.begin(), attribute.graph->captures.end());
  }
  return names;
}

const FunctionProto* ModelProto::find_function(const NodeProto& node) const {
  const auto found = functions.find({node.domain, node.type, node.overload});
  return found == functions.end() ? nullptr : &found->second;
}

ModelProto decode_model(std::string_view message, const Limits& limits) {
  ModelProto model;
  int64_t ir_version = 0;
  bool has_graph = false;
  for_each_field(message, [&](const Field& field) {
    switch (field.number()) {
      case 1: ir_version = field.get_int64(); break;
      case 7:
        model.graph = decode_graph(field.bytes(), limits, 0);
        has_graph = true;
        break;
      case 8: decode_opset(field.bytes(), model.opsets); break;
      case 25: decode_function(field.bytes(), limits, model); break;
    }
  });
  if (!has_graph) fail(ErrorCode::invalid_model, "ModelProto.graph is missing");
  // opset_import was added in IR version 3, and is serialized after the graph.
  if (ir_version == 1 || ir_version == 2) model.opsets.emplace("", 1);
  if (model.opsets.empty())
    fail(ErrorCode::invalid_model, "ModelProto.opset_import is empty; the file may be truncated");
  for (auto& [key, function] : model.functions) function.opsets.insert(model.opsets.begin(), model.opsets.end());
  return model;
}

}  // namespace intarsia::onnx
// NOLINTEND(bugprone-switch-missing-default-case)
