#pragma once

#include "intarsia/runtime.h"

namespace intarsia::cli {

/// Options common to all commands that load a model.
struct ModelOptions {
  std::string path;
  RuntimeOptions runtime;
  LoadOptions load;
};

struct LoadedModel {
  Model model;
  int threads = 0;
  std::chrono::nanoseconds load_time{};
};

LoadedModel load_model(const ModelOptions& options);

/// Calls `action` and returns the elapsed time.
template <typename Action>
std::chrono::nanoseconds measure_time(const Action& action) {
  const auto start = std::chrono::steady_clock::now();
  action();
  return std::chrono::steady_clock::now() - start;
}

}  // namespace intarsia::cli
