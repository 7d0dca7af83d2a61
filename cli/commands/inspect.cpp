#include "commands/inspect.h"

#include <algorithm>
#include <filesystem>
#include <print>

#include "commands/commands.h"
#include "io/output_file.h"
#include "report/json.h"
#include "report/table.h"
#include "support/format.h"
#include "support/string_utils.h"

namespace intarsia::cli {
namespace {

void print_section(std::string_view title, std::string_view alignment, const Table& rows) {
  if (rows.empty()) return;
  std::println("{}", title);
  print_table(alignment, rows);
}

void print_tensors(std::string_view title, const std::vector<TensorInfo>& tensors) {
  Table rows;
  for (const TensorInfo& tensor : tensors) rows.push_back({tensor.name, format_type(tensor)});
  print_section(title, "<<", rows);
}

void print_nodes(const Inspection& inspection) {
  const std::vector<NodeDescription>& nodes = inspection.model.nodes;
  std::vector<std::string> kernels(nodes.size());
  if (inspection.program) {
    for (const StepDescription& step : inspection.program->steps) {
      for (const uint32_t node : step.nodes) kernels[node] = step.kernel;
    }
  }
  Table rows;
  std::vector<size_t> depths;
  for (const NodeDescription& node : nodes) {
    depths.push_back(node.parent < 0 ? 0 : depths[node.parent] + 1);
    const auto format_output_type = [](const TensorInfo& tensor) { return format_dtype_and_shape(tensor.type); };
    rows.push_back({std::to_string(node.id), std::string(2 * depths.back(), ' ') + node.op, node.backend,
                    kernels[node.id], join(node.outputs, format_output_type), node.name});
  }
  print_section("Nodes", "><<<<<", rows);
}

void print_unsupported_reasons(const ModelDescription& model) {
  Table rows;
  for (const NodeDescription& node : model.nodes) {
    for (const Refusal& refusal : node.refusals) {
      rows.push_back({std::to_string(node.id), node.op, "not on " + refusal.backend, refusal.reason});
    }
  }
  print_section("Nodes rejected by a preferred backend", "><<<", rows);
}

void print_edges(const ModelDescription& model) {
  const auto format_endpoint = [&](uint32_t node) { return std::format("{} ({})", node, model.nodes[node].backend); };
  Table rows;
  for (const EdgeDescription& edge : model.edges) {
    rows.push_back({format_endpoint(edge.from_node), "->", format_endpoint(edge.to_node),
                    std::string(name_of(edge.kind)), edge.tensor});
  }
  print_section("Edges between backends", "<<<<<", rows);
}

void print_totals(const Inspection& inspection) {
  std::map<std::string, size_t> node_counts;
  for (const NodeDescription& node : inspection.model.nodes) ++node_counts[node.backend];
  const auto format_node_count = [](const auto& entry) { return std::format("{} on {}", entry.second, entry.first); };
  Table rows{{"nodes", node_counts.empty() ? "none" : join(node_counts, format_node_count)},
             {"weights", format_bytes(inspection.model.weight_bytes)}};
  if (const auto& program = inspection.program) {
    int64_t multiply_adds = 0;
    for (const StepDescription& step : program->steps) multiply_adds += step.multiply_adds;
    const auto is_reference_step = [](const StepDescription& step) { return step.kernel == "reference"; };
    rows.push_back({"steps", std::format("{}, {} of them using a reference kernel{}", program->steps.size(),
                                         std::count_if(program->steps.begin(), program->steps.end(), is_reference_step),
                                         program->is_complete ? "" : "; subsequent steps are data-dependent")});
    rows.push_back({"multiply-adds", std::format("{:.4g} million", static_cast<double>(multiply_adds) / 1e6)});
    for (const ArenaDescription& arena : program->arenas) {
      rows.push_back({arena.factory + " arena", std::format("{} for {} blocks, planned by {}", format_bytes(arena.size),
                                                            arena.blocks.size(), arena.strategy)});
    }
  } else {
    rows.push_back({"steps", "depend on the input shapes; specify them with --shape"});
  }
  print_section("Totals", "<<", rows);
}

}  // namespace

int execute_command(const InspectCommand& command) {
  const Model model = load_model(command.model).model;
  Inspection inspection{model.inputs(), model.outputs(), model.describe()};
  const auto is_static = [](const TensorInfo& input) { return input.type.is_static(); };
  if (!command.shapes.empty() || std::all_of(model.inputs().begin(), model.inputs().end(), is_static)) {
    inspection.program = model.describe_program(parse_shapes(model.inputs(), command.shapes));
  }

  if (!command.html_path.empty()) {
    const std::string title = std::filesystem::path(command.model.path).filename();
    write_file(command.html_path, format_inspection_html(inspection, title));
  }
  if (!command.dot_path.empty()) write_file(command.dot_path, format_inspection_dot(inspection));
  if (command.json) {
    std::println("{}", format_inspection_json(inspection));
    return 0;
  }
  print_tensors("Inputs", inspection.inputs);
  print_tensors("Outputs", inspection.outputs);
  print_tensors("State", inspection.model.states);
  print_nodes(inspection);
  print_unsupported_reasons(inspection.model);
  print_edges(inspection.model);
  print_totals(inspection);
  return 0;
}

}  // namespace intarsia::cli
