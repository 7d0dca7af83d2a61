#include "opencl/lowering/node_view.h"

#include <algorithm>

#include "base/error.h"

namespace intarsia::opencl {
namespace {

Types get_types(std::span<const IntarsiaPluginTensor> tensors) {
  Types types;
  for (const IntarsiaPluginTensor& tensor : tensors) {
    TensorType& type = types.emplace_back(TensorType::unranked(static_cast<DataType>(tensor.dtype)));
    type.has_rank = tensor.rank >= 0;
    if (tensor.rank > 0) type.shape.assign(tensor.shape, tensor.shape + tensor.rank);
  }
  return types;
}

std::vector<Operand> get_operands(const IntarsiaPluginNode& node, const Types& types) {
  std::vector<Operand> operands(types.size());
  for (size_t i = 0; i < types.size(); ++i) {
    if (node.inputs[i].id == INTARSIA_PLUGIN_NO_TENSOR) continue;
    operands[i] = {&types[i], static_cast<const std::byte*>(node.inputs[i].value)};
  }
  return operands;
}

}  // namespace

NodeView::NodeView(const IntarsiaPluginNode& node)
    : node_(node),
      input_types_(get_types({node.inputs, node.input_count})),
      outputs_(get_types({node.outputs, node.output_count})),
      operands_(get_operands(node, input_types_)),
      inputs_(operands_) {}

const IntarsiaPluginAttribute* NodeView::find_attribute(std::string_view name) const {
  for (const IntarsiaPluginAttribute& attribute : std::span(node_.attributes, node_.attribute_count)) {
    if (attribute.name == name && attribute.count > 0) return &attribute;
  }
  return nullptr;
}

int64_t NodeView::get_int(std::string_view name, int64_t default_value) const {
  const IntarsiaPluginAttribute* attribute = find_attribute(name);
  return attribute ? attribute->integers[0] : default_value;
}

double NodeView::get_float(std::string_view name, double default_value) const {
  const IntarsiaPluginAttribute* attribute = find_attribute(name);
  return attribute ? attribute->reals[0] : default_value;
}

std::vector<int64_t> NodeView::get_ints(std::string_view name) const {
  const IntarsiaPluginAttribute* attribute = find_attribute(name);
  if (!attribute) return {};
  return {attribute->integers, attribute->integers + attribute->count};
}

std::string_view NodeView::get_string(std::string_view name) const {
  const IntarsiaPluginAttribute* attribute = find_attribute(name);
  return attribute ? attribute->strings[0] : "";
}

size_t NodeView::find_value_index(std::string_view name, std::span<const std::string_view> values) const {
  if (!find_attribute(name)) return 0;
  const auto found = std::ranges::find(values, get_string(name));
  if (found == values.end())
    fail(ErrorCode::unsupported, "attribute {}=\"{}\" is not supported", name, get_string(name));
  return found - values.begin();
}

}  // namespace intarsia::opencl
