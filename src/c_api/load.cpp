#include "c_api/arguments.h"
#include "c_api/errors.h"
#include "c_api/objects.h"
#include "intarsia/memory_strategy.h"
#include "intarsia/runtime.h"

struct IntarsiaRuntime {
  intarsia::Runtime runtime;
};

namespace intarsia::c_api {
namespace {

LoadOptions convert_load_options(const IntarsiaLoadOptions* pointer) {
  const IntarsiaLoadOptions c_options = copy_options(pointer);
  LoadOptions options{.backends = copy_strings(c_options.backends, c_options.backend_count, "backends")};
  const auto assign_if_nonzero = [](auto value, auto& option) {
    if (value) option = value;
  };
  if (c_options.memory_strategy) options.memory_strategy = make_memory_strategy(c_options.memory_strategy);
  assign_if_nonzero(c_options.precision, options.precision);
  assign_if_nonzero(c_options.signature, options.signature);
  assign_if_nonzero(c_options.cache_dir, options.cache_dir);
  assign_if_nonzero(c_options.memory_limit, options.memory_limit);
  assign_if_nonzero(c_options.limit_nesting, options.limits.nesting);
  assign_if_nonzero(c_options.limit_nodes, options.limits.nodes);
  assign_if_nonzero(c_options.limit_rank, options.limits.rank);
  assign_if_nonzero(c_options.limit_memory, options.limits.memory);
  assign_if_nonzero(c_options.limit_generated, options.limits.generated);
  return options;
}

}  // namespace

extern "C" INTARSIA_API const IntarsiaError* intarsia_runtime_create(const IntarsiaRuntimeOptions* options,
                                                                     IntarsiaRuntime** runtime) {
  return translate_exceptions([&] {
    IntarsiaRuntime*& result = reset_out_parameter(runtime, "runtime");
    const IntarsiaRuntimeOptions c_options = copy_options(options);
    const RuntimeOptions runtime_options{c_options.threads,
                                         copy_strings(c_options.plugins, c_options.plugin_count, "plugins")};
    result = new IntarsiaRuntime{Runtime(runtime_options)};
  });
}

extern "C" INTARSIA_API void intarsia_runtime_destroy(IntarsiaRuntime* runtime) { delete runtime; }

extern "C" INTARSIA_API const IntarsiaError* intarsia_model_load(const IntarsiaRuntime* runtime, const char* path,
                                                                 const IntarsiaLoadOptions* options,
                                                                 IntarsiaModel** model) {
  return translate_exceptions([&] {
    IntarsiaModel*& result = reset_out_parameter(model, "model");
    const std::string file = require_non_null(path, "path");
    result = new IntarsiaModel(require_non_null(runtime, "runtime")->runtime.load(file, convert_load_options(options)));
  });
}

extern "C" INTARSIA_API const IntarsiaError* intarsia_model_load_bytes(const IntarsiaRuntime* runtime,
                                                                       const void* bytes, size_t size,
                                                                       const IntarsiaLoadOptions* options,
                                                                       IntarsiaModel** model) {
  return translate_exceptions([&] {
    IntarsiaModel*& result = reset_out_parameter(model, "model");
    const auto content = to_span(static_cast<const std::byte*>(bytes), size, "bytes");
    result =
        new IntarsiaModel(require_non_null(runtime, "runtime")->runtime.load(content, convert_load_options(options)));
  });
}

extern "C" INTARSIA_API void intarsia_model_destroy(IntarsiaModel* model) { delete model; }

}  // namespace intarsia::c_api
