#pragma once

#include "commands/batch.h"
#include "commands/commands.h"

/// Declarations shared by the single-run and batch modes of `run`.
namespace intarsia::cli {

/// Computes the deadline from the current time, so call it immediately before the run.
RunOptions make_run_options(const RunCommand& command, WorkingMemory& memory);

/// Runs the model on each file of `batch`, using `worker_count` threads, and returns the exit status.
int run_batch(const RunCommand& command, const Model& model, const Batch& batch, size_t worker_count);

}  // namespace intarsia::cli
