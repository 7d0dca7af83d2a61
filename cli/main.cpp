// All argument parsing is here, so that CLI11 is compiled once.
#include <print>

#include <CLI/CLI.hpp>

#include "commands/commands.h"
#include "intarsia/memory_strategy.h"
#include "support/console.h"

namespace intarsia::cli {
namespace {

constexpr int usage_error_status = 2;

CLI::Option* add_list_option(CLI::App& app, const std::string& name, std::vector<std::string>& list,
                             const std::string& help) {
  return app.add_option(name, list, help)->allow_extra_args(false);
}

CLI::Option* add_limit_option(CLI::App& app, const std::string& name, size_t& limit, const std::string& help) {
  return app.add_option(name, limit, help)->transform(CLI::AsSizeValue(true).description(""))->type_name("BYTES");
}

std::string format_strategy_help() {
  return "One of " + join(memory_strategy_names(), [](std::string_view name) { return name; });
}

void add_model_options(CLI::App& app, ModelOptions& options) {
  app.add_option("MODEL", options.path, "An .onnx or .tflite file")->required()->type_name("");
  app.option_defaults()->group("Loading");
  add_list_option(app, "--backends", options.load.backends, "Backends, in priority order")
      ->delimiter(',')
      ->type_name("A,B");
  add_list_option(app, "--plugin", options.runtime.plugins, "Load a plug-in backend")->type_name("FILE");
  app.add_option("--threads", options.runtime.threads, "Total thread count (default: the available CPUs)")
      ->type_name("N");
  app.add_option("--precision", options.load.precision,
                 "fp32 uses the model's declared types; bf16 and fp16 allow reduced precision")
      ->type_name("NAME");
  app.add_option("--signature", options.load.signature, "The TFLite signature to run")->type_name("NAME");
  app.add_option_function<std::string>(
         "--memory-strategy",
         [&](const std::string& name) { options.load.memory_strategy = make_memory_strategy(name); },
         format_strategy_help())
      ->type_name("NAME");
  app.add_option_function<size_t>(
         "--memory-limit", [&](size_t bytes) { options.load.memory_limit = bytes; },
         "Maximum total arena size, such as 512KiB; trades speed for memory")
      ->transform(CLI::AsSizeValue(true).description(""))
      ->type_name("BYTES");
  app.add_option("--cache-dir", options.load.cache_dir, "Cache packed weights in this directory")
      ->type_name("DIRECTORY");
  app.add_flag_callback("--no-bands", [&] { options.load.bands = false; }, "Disable bands (depth-first tiling)");
  app.add_flag_callback("--no-optimize", [&] { options.load.optimize = false; }, "Disable graph optimization");
  add_list_option(app, "--disable-passes", options.load.disabled_passes,
                  "Optimization passes to skip: " + join(get_pass_names(), std::identity()))
      ->delimiter(',')
      ->type_name("A,B");
  app.add_flag_callback(
      "--log-passes",
      [&] { options.load.pass_logger = [](const PassRecord& record) { print_note("{}", to_string(record)); }; },
      "Print each optimization pass's node counts and duration to standard error");

  app.option_defaults()->group("Limits");
  Limits& limits = options.load.limits;
  add_limit_option(app, "--max-nesting", limits.nesting, "Maximum nesting depth of subgraphs and functions")
      ->type_name("N");
  add_limit_option(app, "--max-nodes", limits.nodes, "Maximum node count, counting each use of a subgraph or function")
      ->type_name("N");
  add_limit_option(app, "--max-rank", limits.rank, "Maximum tensor rank")->type_name("N");
  add_limit_option(app, "--max-memory", limits.memory,
                   "Maximum size of the constants and, separately, of a run's tensors");
  add_limit_option(app, "--max-generated", limits.generated,
                   "Maximum materialized size of sparse weights and variables");
}

void add_shape_option(CLI::App& app, std::vector<std::string>& shapes) {
  add_list_option(app, "--shape", shapes, "The shape of an input with free dimensions")
      ->type_name("[NAME=]1,3,224,224");
}

void add_input_options(CLI::App& app, InputOptions& options) {
  app.option_defaults()->group("Inputs");
  app.add_option("-i,--input", options.files,
                 ".npy, .npz, ONNX .pb, PNG, JPEG or BMP files; NAME=NUMBER fills an input")
      ->type_name("[NAME=]FILE");
  add_shape_option(app, options.shapes);
  app.add_option("--mean", options.pixels.mean, "Mean to subtract from image pixel values (0-255)")
      ->delimiter(',')
      ->type_name("R,G,B");
  app.add_option("--std", options.pixels.stddev, "Divisor applied after --mean")->delimiter(',')->type_name("R,G,B");
  app.add_flag("--bgr", options.pixels.bgr, "Convert images to BGR channel order");
  add_limit_option(app, "--max-input", options.max_bytes, "Maximum size of an input file, on disk and decoded");
}

void add_options(CLI::App& app, RunCommand& command) {
  app.add_option("-o,--output", command.output_path,
                 "Save the outputs as .npz, or a single one as .npy; DIRECTORY/ for many files")
      ->type_name("FILE");
  app.add_option("--top", command.top, "Print the top K classes: index, score and label")
      ->check(CLI::Range(1, INT32_MAX).description(""))
      ->type_name("K");
  app.add_option("--labels", command.labels_path,
                 "Class labels, one per line (default: those embedded in a .tflite file)")
      ->type_name("FILE");
  app.add_flag("--json", command.json, "Print a line of JSON for each run");
  add_list_option(app, "--tensor", command.model.load.extra_outputs, "Return this tensor as an additional output")
      ->type_name("NAME");
  app.add_flag("--raw", command.raw, "Do not dequantize quantized outputs");
  app.add_option("--timeout", command.timeout, "Fail a run that exceeds this duration")
      ->check(CLI::Range(0.0, 1e9).description(""))
      ->type_name("SECONDS");
  add_input_options(app, command.inputs);
  add_model_options(app, command.model);
  app.footer(
      "With a directory, or more files than the model has inputs, runs once per file. Examples:\n"
      "  intarsia run resnet.onnx -i cat.jpg --mean 123.7,116.3,103.5 --std 58.4,57.1,57.4 --top 5\n"
      "  intarsia run mobilenet.tflite -i photos/ --top 1 --json > classes.jsonl\n"
      "  intarsia run embedder.onnx -i *.jpg --std 255 -o embeddings.npz\n"
      "  intarsia run encoder.onnx -i input_ids=ids.npy attention_mask=mask.npy -o out.npz");
}

void add_options(CLI::App& app, InspectCommand& command) {
  add_shape_option(app, command.shapes);
  app.add_flag("--json", command.json, "Print JSON");
  app.add_option("--html", command.html_path, "Write an HTML page with the memory plan and the steps")
      ->type_name("FILE");
  app.add_option("--dot", command.dot_path, "Write the graph in Graphviz DOT format")->type_name("FILE");
  add_model_options(app, command.model);
  app.footer("Example:\n  intarsia inspect detector.onnx --shape 1,3,320,320");
}

void add_options(CLI::App& app, BenchCommand& command) {
  app.add_option("--seconds", command.seconds, "Measurement duration (default: 2)")
      ->check(CLI::Range(0.0, 3600.0).description(""))
      ->type_name("S");
  app.add_flag("--json", command.json, "Print JSON");
  app.add_option("--trace", command.trace_path, "Write a Perfetto trace of one run")->type_name("FILE");
  add_input_options(app, command.inputs);
  add_model_options(app, command.model);
  app.footer("Missing inputs are generated. Example:\n  intarsia bench model.tflite --threads 1");
}

void add_options(CLI::App& app, CompareCommand& command) {
  app.add_option("--tolerance", command.tolerance, "Maximum relative L2 error (default: 1e-4)")
      ->check(CLI::Range(0.0, 1e30).description(""))
      ->type_name("T");
  app.add_flag("--json", command.json, "Print JSON");
  add_input_options(app, command.inputs);
  add_model_options(app, command.model);
  app.footer(
      "Missing inputs are generated. The exit status is 1 if the backends diverge. Example:\n"
      "  intarsia compare model.onnx --backends cpu,reference -i cat.jpg");
}

void add_options(CLI::App& app, DevicesCommand& command) {
  app.add_flag("--json", command.json, "Print JSON");
  app.footer("Example:\n  intarsia bench model.onnx --backends opencl:0,cpu");
}

void add_options(CLI::App& app, PlanCommand& command) {
  app.add_option("BLOCKS.csv", command.path, "CSV with the columns id, lower, upper, size and optionally alignment")
      ->required()
      ->type_name("");
  app.add_option("-o,--output", command.output_path, "Save the input columns and `offset`")->type_name("PLAN.csv");
  app.add_option("--capacity", command.options.capacity, "Stop at a plan that fits in N bytes (or 4KiB, 1MiB), or fail")
      ->transform(CLI::AsSizeValue(true).description(""))
      ->check(CLI::Range(uint64_t{0}, uint64_t{1} << 62).description(""))
      ->type_name("N");
  app.add_option("--strategy", command.strategy, format_strategy_help())->type_name("NAME");
  app.add_option("--steps", command.options.max_steps, "Search step budget (default: 1000000000, about 1-2 seconds)")
      ->check(CLI::Range(int64_t{0}, INT64_MAX).description(""))
      ->type_name("N");
  app.add_option("--svg", command.svg_path, "Write the plan as an SVG diagram")->type_name("FILE");
  app.add_flag("--json", command.json, "Print JSON");
  app.footer(
      "A block occupies `size` bytes from step `lower` (inclusive) to step `upper` (exclusive). Example:\n"
      "  intarsia plan blocks.csv --capacity 1048576 -o plan.csv --svg plan.svg");
}

template <typename Command>
void add_command(CLI::App& app, const std::string& name, const std::string& help, int& status) {
  const auto command = std::make_shared<Command>();
  CLI::App& subcommand = *app.add_subcommand(name, help);
  add_options(subcommand, *command);
  subcommand.callback([command, &status] { status = execute_command(*command); });
}

int run_command_line(int argc, char** argv) {
  CLI::App app("Runs .onnx and .tflite neural networks.", "intarsia");
  app.set_version_flag("--version", [] { return std::format("intarsia {} ({})", version(), instruction_set()); });
  app.require_subcommand(0, 1);
  int status = 0;
  add_command<RunCommand>(app, "run", "Run a model on arrays, images or a directory of input files", status);
  add_command<InspectCommand>(app, "inspect", "Show a model's inputs, outputs, nodes, backends and memory", status);
  add_command<BenchCommand>(app, "bench", "Time a model and each of its steps", status);
  add_command<CompareCommand>(app, "compare", "Find the first node whose outputs diverge between two backends", status);
  add_command<DevicesCommand>(app, "devices", "List the OpenCL devices", status);
  add_command<PlanCommand>(app, "plan", "Pack blocks with lifetimes into minimal memory", status);
  app.footer(
      "`intarsia SUBCOMMAND --help` lists a subcommand's options. Examples:\n"
      "  intarsia inspect model.onnx\n"
      "  intarsia run model.tflite -i cat.jpg --top 5\n"
      "  intarsia run model.tflite -i photos/ -o outputs.npz\n"
      "  intarsia bench model.onnx --threads 1");
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : usage_error_status;
  }
  if (app.get_subcommands().empty()) {
    std::print(stderr, "{}", app.help());
    return usage_error_status;
  }
  flush_standard_output();
  return status;
}

}  // namespace
}  // namespace intarsia::cli

int main(int argc, char** argv) {
  try {
    return intarsia::cli::run_command_line(argc, argv);
  } catch (const std::bad_alloc&) {
    std::fputs("error: out of memory\n", stderr);
  } catch (const std::exception& error) {
    intarsia::cli::print_error(error.what());
  }
  return 1;
}
