#include "intarsia/runtime.h"

#include "api/build_config.h"
#include "api/environments.h"
#include "api/graph_builder_impl.h"
#include "api/weight_cache.h"
#include "base/error.h"
#include "import/onnx/importer.h"
#include "import/tflite/importer.h"
#include "kernels/dispatch.h"
#include "ops/support/operand_checks.h"
#include "passes/pipeline.h"
#include "runtime/async/request_queue.h"
#include "runtime/exception_translation.h"
#include "runtime/inspect/tensor_names.h"
#include "runtime/loaded_model.h"

namespace intarsia {
namespace {

void require_no_signature(const LoadOptions& options) {
  INTARSIA_REQUIRE(options.signature.empty(), "signature \"{}\" was requested, but only TFLite models have signatures",
                   options.signature);
}

/// `file` is null when `bytes` is the caller's memory. Everything that is read is recorded in `model_sources`.
Graph import_any_format(const std::shared_ptr<const MappedFile>& file, std::span<const std::byte> bytes,
                        const LoadOptions& options, LimitTracker& limit_tracker, ModelSources& model_sources) {
  if (file) model_sources.files.push_back(file->to_source_file(""));
  if (model_sources.content) model_sources.content->add(bytes);
  if (tflite::is_model(bytes)) {
    if constexpr (build_config::tflite) {
      return file ? tflite::import_model(file, limit_tracker, options.signature)
                  : tflite::import_model(bytes, limit_tracker, options.signature);
    }
    build_config::fail_component_disabled("TFLITE", "a TFLite model");
  }
  if constexpr (build_config::onnx) {
    Graph graph =
        file ? onnx::import_model(file, limit_tracker, model_sources) : onnx::import_model(bytes, limit_tracker);
    require_no_signature(options);
    return graph;
  }
  build_config::fail_component_disabled("ONNX", "a model that is not TFLite");
}

Model load_graph(runtime::Environments& environments, const std::shared_ptr<runtime::AsyncExecutor>& async_executor,
                 LoadOptions options,
                 FunctionRef<Graph(LimitTracker& limit_tracker, ModelSources& model_sources)> import) {
  if (options.precision != "fp32" && options.precision != "bf16" && options.precision != "fp16") {
    fail(ErrorCode::unsupported, R"(the precision "{}" is not available; use "fp32", "bf16" or "fp16")",
         options.precision);
  }
  INTARSIA_REQUIRE(options.limits.rank <= ops::max_tensor_rank, "the limit \"rank\" cannot exceed {}",
                   ops::max_tensor_rank);
  passes::validate_disabled_passes(options.disabled_passes);
  return runtime::translate_exceptions([&] {
    const runtime::EnvironmentPtr environment = environments.get_or_create(options.backends);
    const std::vector<runtime::BackendId> preferences = runtime::get_preferred_backends(*environment, options);
    LimitTracker limit_tracker(options.limits);
    ModelSources model_sources;
    if (!options.cache_dir.empty()) model_sources.content.emplace();
    Graph graph = import(limit_tracker, model_sources);
    std::optional<PackedWeightCache> weight_cache;
    if (model_sources.content) weight_cache = open_weight_cache(*model_sources.content, options, *environment);
    for (const runtime::BackendId backend : preferences)
      environment->backends()[backend].backend->bind_custom_ops(graph);
    runtime::add_named_outputs(graph, options.extra_outputs);
    if (options.optimize) {
      passes::optimize_graph(
          graph, limit_tracker,
          {.disabled_passes = options.disabled_passes, .logger = options.pass_logger ? &options.pass_logger : nullptr});
    }
    auto compiled = std::make_shared<const runtime::CompiledModel>(environment, std::move(graph), options,
                                                                   weight_cache ? &*weight_cache : nullptr);
    if (weight_cache) weight_cache->save();
    return Model(
        std::make_shared<runtime::LoadedModel>(std::move(compiled), async_executor, std::move(model_sources.files)));
  });
}

}  // namespace

Runtime::Runtime(const RuntimeOptions& options) {
  INTARSIA_REQUIRE(options.async_workers >= 0, "async_workers must not be negative, got {}", options.async_workers);
  runtime::translate_exceptions([&] {
    environments_ = std::make_shared<runtime::Environments>(options);
    const int worker_count = options.async_workers > 0 ? options.async_workers : environments_->base().cpu_count();
    async_executor_ = std::make_shared<runtime::AsyncExecutor>(worker_count, options.queue_capacity);
  });
}

Model Runtime::load(const std::string& path, const LoadOptions& options) const {
  return load_graph(*environments_, async_executor_, options,
                    [&](LimitTracker& limit_tracker, ModelSources& model_sources) {
                      const std::shared_ptr<const MappedFile> file = MappedFile::open(path);
                      try {
                        return import_any_format(file, file->bytes(), options, limit_tracker, model_sources);
                      } catch (const Error& error) {
                        if (std::string_view(error.what()).find(path) != std::string_view::npos) throw;
                        rethrow_with_context(path, error);
                      }
                    });
}

Model Runtime::load(std::span<const std::byte> bytes, const LoadOptions& options) const {
  return load_graph(*environments_, async_executor_, options,
                    [&](LimitTracker& limit_tracker, ModelSources& model_sources) {
                      return import_any_format(nullptr, bytes, options, limit_tracker, model_sources);
                    });
}

Model Runtime::load(GraphBuilder&& graph, const LoadOptions& options) const {
  require_no_signature(options);
  INTARSIA_REQUIRE(options.cache_dir.empty(),
                   "cache_dir is supported only for models loaded from a file or from bytes");
  return load_graph(*environments_, async_executor_, options,
                    [&](LimitTracker&, ModelSources&) { return take_graph(std::move(graph)); });
}

std::vector<std::string> Runtime::backends() const { return environments_->base().backend_ids(); }
int Runtime::threads() const { return environments_->base().pool().thread_count(); }
const TensorHandleFactoryRegistry& Runtime::factories() const { return environments_->base().registry(); }
void Runtime::drain(const std::function<bool()>& should_stop_waiting) const {
  async_executor_->queue().drain(should_stop_waiting);
}

std::string_view version() { return INTARSIA_VERSION; }
std::string_view instruction_set() {
  if constexpr (build_config::cpu) return kernels::select_best_kernels().isa;
  return "none";
}

}  // namespace intarsia
