#include <array>
#include <format>
#include <map>

#include "commands/inspect.h"
#include "support/format.h"
#include "support/string_utils.h"

namespace intarsia::cli {
namespace {

constexpr std::array<std::string_view, 5> backend_colors{"#cfe2f3", "#fce5cd", "#d9ead3", "#ead1dc", "#fff2cc"};

/// Escapes `text` for a quoted label, in which Graphviz interprets backslash escapes and HTML entities.
std::string escape_dot(std::string_view text) {
  std::string escaped;
  for (const char character : escape_control_characters(text)) {
    if (character == '"' || character == '\\') escaped += '\\';
    escaped += character == '&' ? "&amp;" : std::string(1, character);
  }
  return escaped;
}

}  // namespace

std::string format_inspection_dot(const Inspection& inspection) {
  std::string dot =
      "digraph model {\n  node [shape=box, style=filled, fontname=sans];\n  edge [fontname=sans, fontsize=10];\n";
  std::map<std::string, std::string> producers;  // By tensor name.
  std::map<std::string, size_t> color_indices;   // By backend.
  std::map<std::pair<std::string, std::string>, EdgeKind> backend_edges;
  for (const EdgeDescription& edge : inspection.model.edges) {
    backend_edges[{edge.tensor, std::format("node{}", edge.to_node)}] = edge.kind;
  }
  const auto add_io_node = [&](const std::string& id, const TensorInfo& info) {
    dot += std::format("  {} [label=\"{}\", shape=ellipse, fillcolor=white];\n", id, escape_dot(info.name));
  };
  const auto add_edge = [&](const TensorInfo& tensor, const std::string& consumer) {
    const auto producer = producers.find(tensor.name);
    if (producer == producers.end()) return;  // A constant.
    const auto backend_edge = backend_edges.find({tensor.name, consumer});
    dot += std::format("  {} -> {} [label=\" {}{}\"];\n", producer->second, consumer, escape_dot(format_type(tensor)),
                       backend_edge == backend_edges.end() ? "" : std::format(" ({})", name_of(backend_edge->second)));
  };

  for (size_t i = 0; i < inspection.inputs.size(); ++i) {
    add_io_node(producers[inspection.inputs[i].name] = std::format("input{}", i), inspection.inputs[i]);
  }
  for (const NodeDescription& node : inspection.model.nodes) {
    const std::string id = std::format("node{}", node.id);
    const size_t color_index =
        color_indices.emplace(node.backend, color_indices.size()).first->second % backend_colors.size();
    dot += std::format("  {} [label=\"{} on {}\\n{}\", fillcolor=\"{}\"];\n", id, escape_dot(node.op),
                       escape_dot(node.backend), escape_dot(node.name), backend_colors[color_index]);
    if (node.parent >= 0) dot += std::format("  node{} -> {} [style=dotted];\n", node.parent, id);
    for (const TensorInfo& input : node.inputs) add_edge(input, id);
    for (const TensorInfo& output : node.outputs) {
      if (!output.name.empty()) producers[output.name] = id;
    }
  }
  for (size_t i = 0; i < inspection.outputs.size(); ++i) {
    add_io_node(std::format("output{}", i), inspection.outputs[i]);
    add_edge(inspection.outputs[i], std::format("output{}", i));
  }
  return dot + "}\n";
}

}  // namespace intarsia::cli
