#include "backends/plugin_host/node_list.h"

#include "ops/custom.h"

namespace intarsia::plugin {
namespace {

static_assert(static_cast<int>(DataType::boolean) == INTARSIA_BOOL && no_tensor == INTARSIA_PLUGIN_NO_TENSOR);

// Points `view` at an attribute's value. `strings` stores the pointer array of a string attribute.
struct AttributeViewBuilder {
  void operator()(const int64_t& value) const { view = {view.name, 1, &value}; }
  void operator()(const double& value) const { view = {view.name, 1, nullptr, &value}; }
  void operator()(const std::string& value) const { (*this)(std::span(&value, 1)); }
  void operator()(const std::vector<int64_t>& values) const { view = {view.name, values.size(), values.data()}; }
  void operator()(const std::vector<double>& values) const {
    view = {view.name, values.size(), nullptr, values.data()};
  }
  void operator()(std::span<const std::string> values) const {
    for (const std::string& value : values) strings.push_back(value.c_str());
    view = {view.name, strings.size(), nullptr, nullptr, strings.data()};
  }

  IntarsiaPluginAttribute& view;
  std::vector<const char*>& strings;
};

std::vector<IntarsiaPluginTensor> describe_values(const std::vector<Value*>& values) {
  std::vector<IntarsiaPluginTensor> tensors;
  tensors.reserve(values.size());
  for (const Value* value : values) {
    tensors.push_back(value ? describe_tensor(value->id, value->operand()) : describe_tensor(no_tensor, {}));
  }
  return tensors;
}

std::vector<IntarsiaPluginTensor> describe_tensors(const std::vector<TensorId>& ids, const ProgramBuilder& program) {
  std::vector<IntarsiaPluginTensor> tensors;
  tensors.reserve(ids.size());
  for (const TensorId id : ids) {
    tensors.push_back(describe_tensor(id, id == no_tensor ? Operand{} : program.operand(id)));
  }
  return tensors;
}

}  // namespace

IntarsiaPluginTensor describe_tensor(uint32_t id, Operand operand) {
  if (!operand.type) return {.id = no_tensor, .rank = -1};
  const TensorType& type = *operand.type;
  IntarsiaPluginTensor tensor{id, static_cast<IntarsiaDataType>(type.dtype), type.has_rank ? type.rank() : -1,
                              type.shape.data(), operand.data};
  if (const Quantization* quantization = type.quantization.get()) {
    tensor.scale_count = quantization->scales.size();
    tensor.scales = quantization->scales.data();
    tensor.zero_points = quantization->zero_points.data();
    tensor.quantization_axis = quantization->axis;
  }
  return tensor;
}

void NodeList::add(const Node& node) {
  add(node.id, node.op, describe_values(node.inputs), describe_values(node.outputs));
}

void NodeList::add(const ShapedNode& node, const ProgramBuilder& program) {
  add(node.node->id, node.node->op, describe_tensors(node.inputs, program), describe_tensors(node.outputs, program));
}

void NodeList::add(uint32_t id, const Op& op, std::vector<IntarsiaPluginTensor> inputs,
                   std::vector<IntarsiaPluginTensor> outputs) {
  const auto* custom = op.as<ops::Custom>();
  NodeStorage& storage = node_storage_.emplace_back(NodeStorage{.op = std::string(op.name()),
                                                                .domain = custom ? custom->domain : "",
                                                                .attributes = op.attributes(),
                                                                .inputs = std::move(inputs),
                                                                .outputs = std::move(outputs)});
  storage.strings.reserve(storage.attributes.size());
  for (const Attribute& attribute : storage.attributes) {
    storage.attribute_views.push_back({attribute.name.c_str()});
    std::visit(AttributeViewBuilder{storage.attribute_views.back(), storage.strings.emplace_back()}, attribute.value);
  }
  nodes_.push_back({id, custom ? storage.domain.c_str() : nullptr, storage.op.c_str(), storage.attribute_views.data(),
                    storage.attribute_views.size(), storage.inputs.data(), storage.inputs.size(),
                    storage.outputs.data(), storage.outputs.size()});
}

}  // namespace intarsia::plugin
