#include <malloc.h>
#include <unistd.h>

#include <filesystem>
#include <print>

#include "commands/run.h"
#include "io/npy.h"
#include "io/zip.h"
#include "report/json.h"
#include "report/result_formatter.h"
#include "support/console.h"
#include "support/error.h"
#include "support/format.h"
#include "support/ordered_parallel_for.h"
#include "support/progress.h"
#include "support/signal_handler.h"

namespace intarsia::cli {
namespace {

/// The result of the run on one file.
struct FileResult {
  std::vector<Output> outputs;
  Notes notes;
  std::string error;
};

void create_output_directory(const std::filesystem::path& directory) {
  std::error_code error;
  create_directories(directory, error);
  if (error) throw Error(ErrorCode::io, std::format("cannot write {}: {}", directory.native(), error.message()));
}

class BatchRunner {
 public:
  BatchRunner(const RunCommand& command, const Model& model, const Batch& batch, std::atomic<bool>& stop)
      : command_(command), model_(model), batch_(batch), stop_(stop) {
    shared_inputs_.read(batch.shared_arguments);
    print_notes(shared_inputs_.take_notes());
    const std::string& path = command.output_path;
    if (is_directory_path(path)) {
      create_output_directory(output_directory_ = path);
    } else if (has_extension(path, ".npy")) {
      fail("-o: a .npy file stores one array; for multiple input files, specify a .npz file or a DIRECTORY/");
    } else if (!path.empty()) {
      archive_.emplace(path);
    }
  }

  int run(size_t worker_count) {
    std::vector<WorkingMemory> memories;
    while (memories.size() < worker_count) memories.push_back(model_.working_memory());
    progress_.emplace(batch_.files.size());
    ordered_parallel_for(batch_.files.size(), worker_count, stop_,
                         [&](size_t file_index, size_t worker_index) -> std::function<void()> {
                           const Batch::Item& file = batch_.files[file_index];
                           std::optional<FileResult> result = run_file(file.path, memories[worker_index]);
                           if (!result) return [] {};
                           if (result->error.empty() && !output_directory_.empty())
                             save_to_directory(file, result->outputs);
                           return [this, &file, result = std::move(*result)] { report_result(file, result); };
                         });
    progress_->hide();
    if (archive_ && success_count_ > 0) archive_->commit();

    const size_t remaining_count = batch_.files.size() - success_count_ - failure_count_;
    print_note("ran {} of {} files in {}{}{}", success_count_, batch_.files.size(),
               format_duration(progress_->elapsed()),
               failure_count_ > 0 ? std::format("; {} failed", failure_count_) : "",
               remaining_count > 0 ? std::format("; stopped with {} remaining", remaining_count) : "");
    return success_count_ == batch_.files.size() ? 0 : 1;
  }

 private:
  /// Returns nullopt if the run was cancelled by `stop_`.
  std::optional<FileResult> run_file(const std::string& path, WorkingMemory& memory) const {
    try {
      InputLoader inputs = shared_inputs_;
      const InputArgument argument{batch_.input_name, path};
      inputs.read({&argument, 1});
      return with_error_context(path, [&] {
        inputs.check_pixel_options_used();
        if (model_.has_state()) memory.reset();
        RunOptions options = make_run_options(command_, memory);
        options.cancel = &stop_;
        FileResult result{.notes = inputs.take_notes()};
        result.outputs =
            collect_outputs(model_, model_.run(inputs.bindings(), {}, options), command_.raw, result.notes);
        return result;
      });
    } catch (const Error& error) {
      if (error.code() == ErrorCode::cancelled && stop_) return std::nullopt;
      return FileResult{.error = error.what()};
    } catch (const std::bad_alloc&) {
      return FileResult{.error = path + ": out of memory"};
    }
  }

  void save_to_directory(const Batch::Item& file, const std::vector<Output>& outputs) const {
    const std::filesystem::path path = output_directory_ / (file.name + ".npz");
    create_output_directory(path.parent_path());
    save_outputs(path, outputs);
  }

  void report_result(const Batch::Item& file, const FileResult& result) {
    if (success_count_ == 0 || !result.error.empty()) progress_->hide();
    std::string text;
    if (result.error.empty()) {
      // Print the preprocessing notes of the first successful file only.
      if (success_count_++ == 0) print_notes(result.notes);
      for (const Output& output : result.outputs) {
        if (archive_) archive_->add({std::format("{}/{}.npy", file.name, output.name), format_npy(output.tensor)});
      }
      text = formatter_.format(file.path, result.outputs);
    } else {
      ++failure_count_;
      print_error(result.error);
      if (command_.json) text = format_failure_json(file.path, result.error) + '\n';
    }
    if (!text.empty() && isatty(STDOUT_FILENO)) progress_->hide();
    std::print("{}", text);
    flush_standard_output();
    progress_->show(success_count_ + failure_count_);
  }

  const RunCommand& command_;
  const Model& model_;
  const Batch& batch_;
  std::atomic<bool>& stop_;
  InputLoader shared_inputs_{model_, command_.inputs};
  ResultFormatter formatter_{command_, model_};
  std::filesystem::path output_directory_;  // At most one of this and `archive_` is set.
  std::optional<ArchiveWriter> archive_;
  std::optional<ProgressBar> progress_;
  size_t success_count_ = 0;
  size_t failure_count_ = 0;
};

}  // namespace

int run_batch(const RunCommand& command, const Model& model, const Batch& batch, size_t worker_count) {
  // Otherwise malloc returns each file's buffers to the OS, and page faults cost 20% of the time for the next file.
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  mallopt(M_TRIM_THRESHOLD, 64 << 20);
  const ScopedSignalHandler signal_handler;
  return BatchRunner(command, model, batch, signal_handler.stop_requested()).run(worker_count);
}

}  // namespace intarsia::cli
