#pragma once

#include <gtest/gtest.h>

#include "c_api/objects.h"
#include "intarsia/c_api.h"
#include "intarsia/plugin.h"  // Checks that the two headers do not conflict.
#include "small_models.h"

/// RAII wrappers and assertions for the C API.
namespace intarsia::test {

struct Deleter {
  void operator()(const IntarsiaError* error) const { intarsia_error_destroy(error); }
  void operator()(const IntarsiaResults* results) const { intarsia_results_destroy(results); }
  void operator()(IntarsiaRuntime* runtime) const { intarsia_runtime_destroy(runtime); }
  void operator()(IntarsiaModel* model) const { intarsia_model_destroy(model); }
  void operator()(IntarsiaMemory* memory) const { intarsia_memory_destroy(memory); }
  void operator()(IntarsiaCancel* cancel) const { intarsia_cancel_destroy(cancel); }
};
template <typename T>
using Owned = std::unique_ptr<T, Deleter>;

inline testing::AssertionResult succeeds(const IntarsiaError* error) {
  const Owned<const IntarsiaError> owned(error);
  return error ? testing::AssertionFailure() << error->message : testing::AssertionSuccess();
}

inline testing::AssertionResult has_error_status(IntarsiaStatus status, std::string_view text,
                                                 const IntarsiaError* error) {
  const Owned<const IntarsiaError> owned(error);
  if (!error) return testing::AssertionFailure() << "expected an error, but the call succeeded";
  return testing::AssertionResult(error->status == status && std::string_view(error->message).find(text) != text.npos)
         << "status " << error->status << ": " << error->message;
}

#define EXPECT_OK(...) EXPECT_TRUE(::intarsia::test::succeeds(__VA_ARGS__))
#define EXPECT_STATUS(status, text, ...) \
  EXPECT_TRUE(::intarsia::test::has_error_status(INTARSIA_##status, text, __VA_ARGS__))

/// Calls a function whose last parameter receives an object.
template <typename T, typename Function, typename... Args>
Owned<T> create_object(Function function, Args... args) {
  T* object = nullptr;
  EXPECT_OK(function(args..., &object));
  return Owned<T>(object);
}

inline Owned<IntarsiaRuntime> create_c_runtime() {
  const IntarsiaRuntimeOptions options{.size = sizeof(options), .threads = 1};
  return create_object<IntarsiaRuntime>(intarsia_runtime_create, &options);
}

/// The C API has no graph builder, so this constructs the opaque type directly.
inline Owned<IntarsiaModel> create_c_model(GraphBuilder graph) {
  return Owned<IntarsiaModel>(new IntarsiaModel(Runtime({.threads = 1}).load(std::move(graph))));
}

inline Owned<IntarsiaMemory> create_c_memory(const Owned<IntarsiaModel>& model) {
  return create_object<IntarsiaMemory>(intarsia_memory_create, model.get());
}

/// An IntarsiaTensor that owns its float values and shape. The default shape is 1-D.
struct CTensor : IntarsiaTensor {
  CTensor(const char* port, Floats initial_values, Shape tensor_shape = {})
      : values(std::move(initial_values)),
        dims(tensor_shape.empty() ? Shape{std::ssize(values)} : std::move(tensor_shape)) {
    static_cast<IntarsiaTensor&>(*this) = {port,        INTARSIA_FLOAT32, dims.size(),
                                           dims.data(), values.data(),    values.size() * sizeof(float)};
  }
  CTensor(const CTensor&) = delete;

  Floats values;
  Shape dims;
};

inline Floats copy_floats(const IntarsiaTensor& tensor) {
  const auto* first = static_cast<const float*>(tensor.data);
  const size_t element_count = tensor.size / sizeof(float);
  return {first, first + element_count};
}

/// The first output of a model with one input.
inline Floats run_c_model(const Owned<IntarsiaModel>& model, const IntarsiaTensor& x,
                          IntarsiaMemory* memory = nullptr) {
  const IntarsiaRunOptions options{.size = sizeof(options), .memory = memory};
  const auto results =
      create_object<const IntarsiaResults>(intarsia_model_run, model.get(), &x, 1, nullptr, 0, &options);
  return results ? copy_floats(results->tensors[0]) : Floats();
}

inline constexpr const char* digits_file = "examples/digits/digits.onnx";

}  // namespace intarsia::test
