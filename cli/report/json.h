#pragma once

#include "commands/bench.h"
#include "commands/compare.h"
#include "commands/inspect.h"
#include "intarsia/devices.h"
#include "io/plan_csv.h"
#include "report/top_k.h"

namespace intarsia::cli {

// The result of `run` for one file, on one line. An empty `file` is omitted.
std::string format_outputs_json(std::string_view file, const std::vector<Output>& outputs, bool with_values);
std::string format_rankings_json(std::string_view file, const std::vector<Ranking>& rankings);
std::string format_failure_json(std::string_view file, std::string_view message);

std::string format_comparison_json(const Comparison& comparison);
std::string format_devices_json(const std::vector<DeviceInfo>& devices);
std::string format_plan_json(const BlockTable& table, const MemoryPlan& plan);
std::string format_inspection_json(const Inspection& inspection);
std::string format_benchmark_json(const BenchmarkResult& measurement);

/// One run's steps in the Trace Event Format, which Perfetto opens.
std::string format_trace_json(const RunReport& report, const std::vector<NodeDescription>& nodes);

}  // namespace intarsia::cli
