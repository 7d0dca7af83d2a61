#include <filesystem>
#include <print>

#include "commands/commands.h"
#include "io/output_file.h"
#include "io/plan_csv.h"
#include "io/text_encoding.h"
#include "report/arena_svg.h"
#include "report/json.h"
#include "support/error.h"
#include "support/format.h"

namespace intarsia::cli {
namespace {

void check_capacity(const MemoryPlan& plan, size_t capacity) {
  if (plan.size <= capacity) return;
  if (plan.proven_bound > capacity) {
    fail("the blocks cannot fit in --capacity={}: they need at least {} bytes, and the best plan found uses {}",
         capacity, plan.proven_bound, plan.size);
  }
  fail("no plan found for --capacity={} (best: {} bytes); one may exist, so run the search with more --steps", capacity,
       plan.size);
}

ArenaDiagram make_plan_diagram(const PlanCommand& command, const BlockTable& table, const MemoryPlan& plan) {
  const std::string file_name = std::filesystem::path(command.path).filename();
  ArenaDiagram diagram{std::format("{}, planned by {}", file_name, command.strategy), plan.size};
  for (size_t row = 0; row < table.blocks.size(); ++row) {
    diagram.blocks.push_back({table.names[row], table.blocks[row]});
    diagram.blocks.back().allocation.offset = plan.offsets[row];
  }
  return diagram;
}

}  // namespace

int execute_command(const PlanCommand& command) {
  const auto strategy = make_memory_strategy(command.strategy);
  const std::string file = read_file(command.path);
  const BlockTable table = with_error_context(command.path, [&] { return parse_block_table(convert_to_utf8(file)); });
  const MemoryPlan plan =
      with_error_context(command.path, [&] { return plan_memory(*strategy, table.blocks, command.options); });
  if (command.options.capacity) check_capacity(plan, *command.options.capacity);

  if (!command.output_path.empty()) write_file(command.output_path, format_plan(table, plan.offsets));
  if (!command.svg_path.empty()) write_file(command.svg_path, format_svg(make_plan_diagram(command, table, plan)));
  if (command.json) {
    std::println("{}", format_plan_json(table, plan));
    return 0;
  }
  const double excess = static_cast<double>(plan.size - plan.lower_bound) / std::max<double>(plan.lower_bound, 1);
  std::println("blocks  {}\nbound   {}\nsize    {} ({}, {:.2f}% over the bound)\noptimal {}", table.blocks.size(),
               plan.lower_bound, plan.size, format_bytes(plan.size), 100 * excess,
               plan.is_optimal() ? "yes" : "not proven");
  return 0;
}

}  // namespace intarsia::cli
