#pragma once

#include "runtime/async/async_executor.h"
#include "runtime/execute/execution_context_pool.h"

namespace intarsia::runtime {

/// The implementation of Model. Requests reference only the compiled model and the execution contexts, never the
/// AsyncExecutor, so releasing the caller's last object drains the queue.
class LoadedModel {
 public:
  LoadedModel(std::shared_ptr<const CompiledModel> model, std::shared_ptr<AsyncExecutor> queue,
              std::vector<SourceFile> files)
      : compiled(std::move(model)),
        pool(std::make_shared<ExecutionContextPool>(compiled)),
        async_executor(std::move(queue)),
        source_files(std::move(files)) {}

  std::shared_ptr<const CompiledModel> compiled;
  std::shared_ptr<ExecutionContextPool> pool;
  std::shared_ptr<AsyncExecutor> async_executor;
  std::vector<SourceFile> source_files;
};

}  // namespace intarsia::runtime
