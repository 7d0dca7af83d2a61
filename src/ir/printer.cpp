#include "ir/printer.h"

#include <format>
#include <ranges>

#include "base/string_join.h"

namespace intarsia {
namespace {

/// Longer lists are truncated, and only the type of a larger constant is printed.
constexpr size_t max_printed_elements = 8;

std::string format_ir(int64_t number) { return std::to_string(number); }
std::string format_ir(double number) { return std::format("{:g}", number); }
std::string format_ir(const std::string& text) { return text; }

template <typename T>
std::string format_ir(const std::vector<T>& list) {
  const auto format_element = [](const T& element) { return format_ir(element); };
  const std::string head =
      join_strings(list | std::views::take(max_printed_elements) | std::views::transform(format_element), ", ");
  return '[' + head + (list.size() > max_printed_elements ? ", ...]" : "]");
}

std::string format_ir(const TensorType& type) {
  const Quantization* quantization = type.quantization.get();
  if (!quantization) return to_string(type);
  if (!quantization->per_tensor()) return std::format("{}<axis {}>", to_string(type), quantization->axis);
  return std::format("{}<{:g}, {}>", to_string(type), quantization->scales[0], quantization->zero_points[0]);
}

std::string format_use(const Value* value) {
  if (!value) return "_";
  if (!value->constant) return std::format("%{}", value->id);
  const ConstTensorRef tensor = value->constant->ref();
  if (tensor.rank() > 1 || tensor.size() > max_printed_elements || value->type.quantization)
    return format_ir(value->type);
  if (is_floating(tensor.dtype()))
    return tensor.rank() == 0 ? format_ir(tensor.get_double(0)) : format_ir(tensor.to_doubles());
  return tensor.rank() == 0 ? format_ir(tensor.get_int64(0)) : format_ir(tensor.to_int64s());
}

std::string format_definition(const Value* value) { return std::format("%{}: {}", value->id, format_ir(value->type)); }

std::string format_attribute(const Attribute& attribute) {
  return attribute.name + '=' + std::visit([](const auto& value) { return format_ir(value); }, attribute.value);
}

std::string format_ir(const Node& node) {
  const std::string attribute_text = join_strings(node.op.attributes() | std::views::transform(format_attribute), ", ");
  return std::format("{} = {}({}){}", join_strings(node.outputs | std::views::transform(format_definition), ", "),
                     node.op.name(), join_strings(node.inputs | std::views::transform(format_use), ", "),
                     attribute_text.empty() ? "" : " {" + attribute_text + '}');
}

void print_graph(const Graph& graph, const std::string& indent, std::string& text) {
  const auto append_line = [&](const std::string& content) { text += indent + content + '\n'; };
  for (const IoInfo& input : graph.inputs()) {
    append_line(std::format("{} = input \"{}\"", format_definition(input.value), input.name));
  }
  for (const State& state : graph.states()) {
    append_line(std::format("{} = state, next {}", format_definition(state.current), format_use(state.next)));
  }
  for (const Node& node : graph.nodes()) {
    append_line(format_ir(node));
    for (const auto& subgraph : node.op.subgraphs()) print_graph(*subgraph, indent + "    ", text);
  }
  for (const IoInfo& output : graph.outputs()) {
    append_line(std::format("output \"{}\" = {}", output.name, format_use(output.value)));
  }
}

}  // namespace

std::string to_string(const Graph& graph) {
  std::string text;
  print_graph(graph, "", text);
  return text;
}

}  // namespace intarsia
