#pragma once

#include "commands/model_options.h"
#include "intarsia/memory_strategy.h"
#include "io/input_loader.h"

/// The subcommands. Each `execute_command` returns the exit status or throws Error.
namespace intarsia::cli {

struct RunCommand {
  ModelOptions model;
  InputOptions inputs;
  std::string output_path;
  size_t top = 0;
  std::string labels_path;
  bool raw = false;
  bool json = false;
  std::optional<double> timeout;  ///< In seconds.
};
int execute_command(const RunCommand& command);

struct InspectCommand {
  ModelOptions model;
  std::vector<std::string> shapes;
  bool json = false;
  std::string dot_path;
  std::string html_path;
};
int execute_command(const InspectCommand& command);

struct BenchCommand {
  ModelOptions model;
  InputOptions inputs;
  double seconds = 2;
  bool json = false;
  std::string trace_path;
};
int execute_command(const BenchCommand& command);

struct CompareCommand {
  ModelOptions model;  ///< `load.backends` lists the two backends to compare.
  InputOptions inputs;
  double tolerance = 1e-4;
  bool json = false;
};
int execute_command(const CompareCommand& command);

struct DevicesCommand {
  bool json = false;
};
int execute_command(const DevicesCommand& command);

struct PlanCommand {
  std::string path;
  std::string strategy{default_memory_strategy};
  PlanOptions options{.max_steps = 1'000'000'000};
  std::string output_path;
  std::string svg_path;
  bool json = false;
};
int execute_command(const PlanCommand& command);

}  // namespace intarsia::cli
