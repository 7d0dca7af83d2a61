

#include "commands/inspect.h"
#include "report/arena_svg.h"
#include "report/markup.h"
#include "support/error.h"
#include "support/format.h"
#include "support/string_utils.h"

namespace intarsia::cli {
namespace {

constexpr std::string_view page_style = R"(
body { font: 14px sans-serif; color: #23313f; max-width: 1100px; margin: 2em auto; padding: 0 1em; }
h1 { font-size: 1.4em; overflow-wrap: anywhere; }
table { border-collapse: collapse; width: 100%; }
th, td { text-align: left; vertical-align: top; padding: 3px 8px; border-bottom: 1px solid #e4e4e4; }
td:nth-child(4) { overflow-wrap: anywhere; min-width: 20em; }
td span { color: #6b7783; }
th:nth-child(n+6), td:nth-child(n+6) { text-align: right; white-space: nowrap; }
tr.band td:first-child { border-left: 5px solid #f2c75c; }
)";

bool is_band(const StepDescription& step) { return step.nodes.size() > 1; }

ArenaDiagram make_arena_diagram(const ArenaDescription& arena, const ProgramDescription& program,
                                const ModelDescription& model) {
  ArenaDiagram diagram{std::format("{} arena, planned by {}", arena.factory, arena.strategy), arena.size};
  for (const BlockDescription& block : arena.blocks) {
    const auto first = static_cast<int64_t>(block.first_step);
    const auto end = static_cast<int64_t>(block.end_step);
    diagram.blocks.push_back({block.name, {0, first, end, block.size, 1, block.offset}, block.is_scratch});
  }
  for (size_t index = 0; index < program.steps.size(); ++index) {
    if (!is_band(program.steps[index])) continue;
    const std::string ops = join(program.steps[index].nodes, [&](uint32_t node) { return model.nodes[node].op; });
    diagram.bands.push_back({static_cast<int64_t>(index), std::format("step {}: {}", index, ops)});
  }
  return diagram;
}

std::string format_step_table(const ProgramDescription& program, const ModelDescription& model) {
  std::vector<size_t> live_bytes(program.steps.size());
  for (const ArenaDescription& arena : program.arenas) {
    for (const BlockDescription& block : arena.blocks) {
      for (size_t step = block.first_step; step < std::min(block.end_step, live_bytes.size()); ++step)
        live_bytes[step] += block.size;
    }
  }
  const auto format_node_label = [&](uint32_t id) {
    return std::format("{} <span>{}</span>", escape_markup(model.nodes[id].op), escape_markup(model.nodes[id].name));
  };
  std::string table = "<table>\n<tr><th>Step<th>Backend<th>Kernel<th>Nodes<th>Outputs<th>Multiply-adds<th>Live bytes\n";
  for (size_t index = 0; index < program.steps.size(); ++index) {
    const StepDescription& step = program.steps[index];
    table += std::format(
        "<tr{}><td>{}<td>{}<td>{}<td>{}<td>{}<td>{}<td>{}\n", is_band(step) ? " class=band" : "", index,
        escape_markup(step.backend), escape_markup(step.kernel), join(step.nodes, format_node_label, "<br>"),
        join(step.outputs, format_dtype_and_shape, "<br>"), step.multiply_adds, format_bytes(live_bytes[index]));
  }
  return table + "</table>\n";
}

}  // namespace

std::string format_inspection_html(const Inspection& inspection, std::string_view title) {
  if (!inspection.program) fail("the memory plan depends on the input shapes; specify them with --shape");
  const ProgramDescription& program = *inspection.program;
  const auto format_io_label = [](const TensorInfo& info) {
    return escape_markup(info.name + " " + format_type(info));
  };
  std::string page = std::format(
      "<!DOCTYPE html>\n<html lang=en>\n<meta charset=utf-8>\n<title>{0}</title>\n<style>{1}</style>\n<h1>{0}</h1>\n"
      "<p>Inputs: {2}<br>Outputs: {3}<br>Weights: {4}\n<h2>Working memory</h2>\n",
      escape_markup(title), page_style, join(inspection.inputs, format_io_label),
      join(program.outputs, format_io_label), format_bytes(inspection.model.weight_bytes));
  for (const ArenaDescription& arena : program.arenas)
    page += format_svg(make_arena_diagram(arena, program, inspection.model));
  if (program.arenas.empty()) page += "<p>These steps need no arena.\n";
  page += "<h2>Steps</h2>\n" + format_step_table(program, inspection.model);
  return program.is_complete ? page : page + "<p>Subsequent steps are data-dependent.\n";
}

}  // namespace intarsia::cli
