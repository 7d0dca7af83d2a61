#pragma once

#include "intarsia/limits.h"
#include "intarsia/model.h"
#include "intarsia/passes.h"

namespace intarsia {

class Allocator;
class GraphBuilder;
class MemoryStrategy;
class TensorHandleFactoryRegistry;
namespace runtime {
class Environments;
class AsyncExecutor;
}  // namespace runtime

struct RuntimeOptions {
  /// Threads per run, including the caller. Zero selects the number of CPUs available to the process.
  int threads = 0;
  /// Paths of plug-in backends, in addition to those in the directories of INTARSIA_PLUGIN_PATH. The name "opencl" is
  /// accepted instead of a path, to access its factories or to make it the default.
  std::vector<std::string> plugins;
  /// Allocators for host arenas, by backend id.
  std::map<std::string, std::shared_ptr<Allocator>> allocators;
  /// Maximum concurrent submitted requests. Zero selects the number of available CPUs. Workers start on demand.
  int async_workers = 0;
  /// Maximum number of queued requests.
  size_t queue_capacity = 1024;
};

struct LoadOptions {
  /// Backend ids in priority order. Empty means every plug-in, then "cpu". "reference" is always the final fallback.
  /// "opencl" loads that plug-in, and "opencl:1" also selects its device (see devices.h).
  std::vector<std::string> backends;
  /// "fp32" computes in the file's own types. "bf16" lets the cpu backend round the operands of float32 GEMMs to
  /// bfloat16, and "fp16" lets a plug-in compute in float16, if the hardware supports it.
  std::string precision = "fp32";
  /// Plans every arena. If null, each backend uses its default.
  std::shared_ptr<const MemoryStrategy> memory_strategy;
  /// Overrides `memory_strategy`, by backend id.
  std::map<std::string, std::shared_ptr<const MemoryStrategy>> backend_memory_strategies;
  /// The TFLite signature to run. Inputs and outputs then use its names.
  std::string signature;
  /// If false, runs the graph as imported, without optimization passes.
  bool optimize = true;
  /// Names of tensors in the file to return as additional outputs.
  std::vector<std::string> extra_outputs;
  /// Also returns every node output of the optimized main graph, under the names in Model::describe, so that two
  /// backends can be compared node by node.
  bool output_every_node = false;
  /// Maximum total size in bytes of a run's arenas, including scratch. Backends trade speed to meet it. If they cannot,
  /// ErrorCode::resource_exhausted reports the minimum achievable size, at load time if the input shapes are static.
  std::optional<size_t> memory_limit;
  /// Enables depth-first tiling, which runs a chain of operators a few rows (a band) at a time. If false, each operator
  /// finishes before the next starts.
  bool bands = true;
  /// Directory in which to cache packed weights, created if missing. Later loads map the cache, so they are faster and
  /// processes share the memory. Throws ErrorCode::io if an entry cannot be written. Not supported for a GraphBuilder.
  std::string cache_dir;
  Limits limits;
  /// Optimization passes to skip, in subgraphs too. A name that is not in `get_pass_names()` is an error.
  std::vector<std::string> disabled_passes;
  /// If set, called on the loading thread after each optimization pass. It must not throw, and is not retained.
  PassLogger pass_logger;
};

/// Owns backends, threads and memory managers, and loads models. Thread-safe, and copies share it. Its threads exit
/// when the last copy, model and working memory are destroyed, after finishing the queued requests.
class INTARSIA_API Runtime {
 public:
  explicit Runtime(const RuntimeOptions& options = {});

  /// Loads an ONNX or TFLite model, detected by content. The file or the bytes are not used after the call returns.
  Model load(const std::string& path, const LoadOptions& options = {}) const;
  Model load(std::span<const std::byte> bytes, const LoadOptions& options = {}) const;
  /// Consumes the builder's graph.
  Model load(GraphBuilder&& graph, const LoadOptions& options = {}) const;

  /// The ids of the backends that can be named in LoadOptions.
  std::vector<std::string> backends() const;
  int threads() const;
  const TensorHandleFactoryRegistry& factories() const;

  /// Waits until every submitted request has ended. `should_stop_waiting` is polled periodically, and once it returns
  /// true this throws ErrorCode::cancelled.
  void drain(const std::function<bool()>& should_stop_waiting = {}) const;

 private:
  std::shared_ptr<runtime::Environments> environments_;
  std::shared_ptr<runtime::AsyncExecutor> async_executor_;
};

/// "0.1.0"
INTARSIA_API std::string_view version();
/// The instruction set that the cpu backend uses on this machine, such as "avx2".
INTARSIA_API std::string_view instruction_set();

}  // namespace intarsia
