#include "commands/run.h"

#include <algorithm>
#include <print>

#include "report/result_formatter.h"
#include "support/console.h"
#include "support/error.h"
#include "support/format.h"

namespace intarsia::cli {
namespace {

/// With at least this many files per thread, reloading the model single-threaded pays off, because concurrent runs no
/// longer compete for the thread pool.
constexpr size_t min_files_per_thread_for_reload = 8;

void run_once(const RunCommand& command, const LoadedModel& loaded, const std::vector<InputArgument>& arguments) {
  const Model& model = loaded.model;
  if (has_extension(command.output_path, ".npy") && model.outputs().size() > 1) {
    fail("-o: a .npy file stores one array, but the model has {} outputs; specify a .npz file", model.outputs().size());
  }
  InputLoader inputs(model, command.inputs);
  inputs.read(arguments);
  inputs.check_pixel_options_used();
  print_notes(inputs.take_notes());

  WorkingMemory memory = model.working_memory();
  Results results;
  const auto run_time =
      measure_time([&] { results = model.run(inputs.bindings(), {}, make_run_options(command, memory)); });
  Notes notes;
  const std::vector<Output> outputs = collect_outputs(model, results, command.raw, notes);
  print_notes(notes);

  if (!command.output_path.empty()) save_outputs(command.output_path, outputs);
  std::print("{}", ResultFormatter(command, model).format("", outputs));
  flush_standard_output();
  print_note("loaded in {}; first run in {}, with {} of working memory", format_duration(loaded.load_time),
             format_duration(run_time), format_bytes(memory.nbytes()));
}

}  // namespace

RunOptions make_run_options(const RunCommand& command, WorkingMemory& memory) {
  RunOptions options{.memory = &memory};
  if (command.timeout) {
    const std::chrono::duration<double> timeout(*command.timeout);
    options.deadline = std::chrono::steady_clock::now() + std::chrono::ceil<std::chrono::nanoseconds>(timeout);
  }
  return options;
}

int execute_command(const RunCommand& command) {
  for (const char* extension : {".json", ".jsonl", ".csv", ".txt", ".png", ".jpg"}) {
    if (has_extension(command.output_path, extension)) {
      fail("-o saves .npz or .npy, not {}; for text, add --json and redirect standard output", extension);
    }
  }
  std::optional<LoadedModel> loaded = load_model(command.model);
  if (loaded->model.outputs().empty()) fail("the model has no outputs");
  const std::vector<InputArgument> arguments = parse_input_arguments(loaded->model.inputs(), command.inputs.files);
  const std::optional<Batch> batch =
      find_batch(loaded->model, arguments, is_directory_path(command.output_path) ? 1 : 2);
  if (!batch) {
    run_once(command, *loaded, arguments);
    return 0;
  }
  const size_t worker_count = std::min<size_t>(loaded->threads, batch->files.size());
  if (worker_count > 1 && batch->files.size() >= min_files_per_thread_for_reload * worker_count) {
    ModelOptions single_threaded_options = command.model;
    single_threaded_options.runtime.threads = 1;
    loaded.reset();
    loaded = load_model(single_threaded_options);
  }
  return run_batch(command, loaded->model, *batch, worker_count);
}

}  // namespace intarsia::cli
