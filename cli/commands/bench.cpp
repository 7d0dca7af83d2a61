#include "commands/bench.h"

#include <algorithm>
#include <print>

#include "commands/commands.h"
#include "io/output_file.h"
#include "report/json.h"
#include "report/table.h"
#include "support/format.h"
#include "support/string_utils.h"

namespace intarsia::cli {
namespace {

using Nanoseconds = std::chrono::nanoseconds;

constexpr size_t min_run_count = 3;
constexpr size_t max_profiled_run_count = 51;
/// Fraction of the time budget for profiled runs. Per-step timing slows a run, so percentiles use separate runs.
constexpr double profiling_time_fraction = 0.2;

/// Returns the last run's steps, each with its median duration over the runs that have the same step count.
std::vector<StepRecord> compute_median_steps(const std::vector<RunReport>& reports) {
  std::vector<StepRecord> steps = reports.back().steps;
  for (size_t i = 0; i < steps.size(); ++i) {
    std::vector<Nanoseconds> times;
    for (const RunReport& report : reports) {
      if (report.steps.size() == steps.size()) times.push_back(report.steps[i].duration);
    }
    std::sort(times.begin(), times.end());
    steps[i].duration = times[times.size() / 2];
  }
  return steps;
}

std::string format_percentage(Nanoseconds part, Nanoseconds total_time) {
  return std::format("{:.1f}%", 100 * static_cast<double>(part.count()) / std::max<double>(total_time.count(), 1));
}

/// Counts two operations per multiply-add of the direct algorithm, so a faster algorithm may exceed the CPU's peak.
std::string format_gops(int64_t multiply_adds, Nanoseconds time) {
  if (multiply_adds == 0) return "";
  return std::format("{:.0f}", 2 * static_cast<double>(multiply_adds) / std::max<double>(time.count(), 1));
}

void print_steps(const BenchmarkResult& measurement) {
  struct KernelTotals {
    size_t steps = 0;
    Nanoseconds time{};
    int64_t multiply_adds = 0;
  };
  Nanoseconds total_time{};
  for (const StepRecord& record : measurement.steps) total_time += record.duration;

  const auto get_op_name = [&](uint32_t node) { return measurement.nodes[node].op; };
  std::map<std::pair<std::string, std::string>, KernelTotals> totals;
  Table rows{{"step", "time", "share", "GOP/s", "backend", "kernel", "operators", "tensors"}};
  for (const auto& [step, start, time] : measurement.steps) {
    rows.push_back({std::to_string(rows.size() - 1), format_duration(time), format_percentage(time, total_time),
                    format_gops(step.multiply_adds, time), step.backend, step.kernel,
                    join(step.nodes, get_op_name, "+"),
                    join(step.inputs, format_dtype_and_shape) + " -> " + join(step.outputs, format_dtype_and_shape)});
    KernelTotals& total = totals[{step.backend, step.kernel}];
    total = {total.steps + 1, total.time + time, total.multiply_adds + step.multiply_adds};
  }
  print_table(">>>><<<<", rows);

  std::vector<std::pair<std::pair<std::string, std::string>, KernelTotals>> kernels(totals.begin(), totals.end());
  std::sort(kernels.begin(), kernels.end(), [](const auto& a, const auto& b) { return a.second.time > b.second.time; });
  rows = {{"steps", "time", "share", "GOP/s", "backend", "kernel"}};
  for (const auto& [kernel, total] : kernels) {
    rows.push_back({std::to_string(total.steps), format_duration(total.time), format_percentage(total.time, total_time),
                    format_gops(total.multiply_adds, total.time), kernel.first, kernel.second});
  }
  std::println();
  print_table(">>>><<", rows);
}

void print_summary(const BenchmarkResult& m) {
  std::println("\n{} runs on {} thread(s): median {}, 90% {}, 99% {}, min {}, max {}", m.runs.size(), m.threads,
               format_duration(m.get_percentile(50)), format_duration(m.get_percentile(90)),
               format_duration(m.get_percentile(99)), format_duration(m.runs.front()), format_duration(m.runs.back()));
  std::println("load {}, first run {}, working memory {}", format_duration(m.load_time), format_duration(m.first_run),
               format_bytes(m.working_memory));
}

}  // namespace

int execute_command(const BenchCommand& command) {
  const LoadedModel loaded = load_model(command.model);
  const Model& model = loaded.model;
  const InputLoader inputs = load_or_generate_inputs(model, command.inputs);
  const std::vector<InputBinding> bindings = inputs.bindings();
  WorkingMemory memory = model.working_memory();

  BenchmarkResult measurement{
      .threads = loaded.threads, .load_time = loaded.load_time, .nodes = model.describe().nodes};
  Results results;
  measurement.first_run = measure_time([&] { results = model.run(bindings, {}, {.memory = &memory}); });
  // Later runs reuse the first run's output buffers, unless state may change an output's shape.
  std::vector<OutputBinding> outputs;
  for (size_t i = 0; i < model.outputs().size(); ++i) {
    const TensorInfo& output = model.outputs()[i];
    if (output.type.is_static() || !model.has_state()) outputs.emplace_back(i, results.at(output.name));
  }
  const auto measure_run = [&](RunReport* report) {
    return measure_time([&] { model.run(bindings, outputs, {.memory = &memory, .report = report}); });
  };

  const std::chrono::duration<double> budget(command.seconds);
  for (Nanoseconds elapsed{};
       measurement.runs.size() < min_run_count || elapsed < (1 - profiling_time_fraction) * budget;) {
    elapsed += measurement.runs.emplace_back(measure_run(nullptr));
  }
  std::sort(measurement.runs.begin(), measurement.runs.end());
  std::vector<RunReport> reports;
  for (Nanoseconds elapsed{};
       reports.empty() || (reports.size() < max_profiled_run_count && elapsed < profiling_time_fraction * budget);) {
    elapsed += measure_run(&reports.emplace_back());
  }
  measurement.steps = compute_median_steps(reports);
  measurement.working_memory = memory.nbytes();

  if (!command.trace_path.empty()) write_file(command.trace_path, format_trace_json(reports.back(), measurement.nodes));
  if (command.json) {
    std::println("{}", format_benchmark_json(measurement));
  } else {
    print_steps(measurement);
    print_summary(measurement);
  }
  return 0;
}

}  // namespace intarsia::cli
