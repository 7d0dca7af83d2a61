#include "commands/model_options.h"

namespace intarsia::cli {

LoadedModel load_model(const ModelOptions& options) {
  const Runtime runtime(options.runtime);
  std::optional<Model> model;
  const std::chrono::nanoseconds load_time = measure_time([&] { model = runtime.load(options.path, options.load); });
  return {std::move(*model), runtime.threads(), load_time};
}

}  // namespace intarsia::cli
