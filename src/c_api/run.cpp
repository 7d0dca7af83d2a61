#include <cmath>
#include <memory_resource>

#include "c_api/arguments.h"
#include "c_api/errors.h"
#include "c_api/objects.h"

struct IntarsiaCancel {
  std::atomic<bool> is_set = false;
};

namespace intarsia::c_api {
namespace {

constexpr size_t max_stack_bindings = 256;

class OwnedResults : public IntarsiaResults {
 public:
  /// Allocates before the run, since a run that has advanced a model's state must not then fail.
  explicit OwnedResults(const Model& model) : IntarsiaResults{} { views_.reserve(model.outputs().size()); }

  void set_results(const Model& model, Results results) {
    results_ = std::move(results);
    for (const TensorInfo& output : model.outputs()) {
      const auto found = results_.find(output.name);
      if (found == results_.end()) continue;
      const auto& [name, tensor] = *found;
      views_.push_back({name.c_str(), static_cast<IntarsiaDataType>(tensor.dtype()), tensor.shape().size(),
                        tensor.shape().data(), tensor.host_address(), tensor.byte_size()});
    }
    tensors = views_.data();
    count = views_.size();
  }

 private:
  Results results_;
  std::vector<IntarsiaTensor> views_;
};

template <typename Binding>
std::pmr::vector<Binding> make_bindings(std::span<const IntarsiaTensor> tensors, const char* role, size_t port_count,
                                        std::pmr::memory_resource& memory) {
  if (tensors.size() > port_count)
    fail_invalid_argument("got {} {}s, but the model has {}", tensors.size(), role, port_count);
  std::pmr::vector<Binding> bindings(&memory);
  bindings.reserve(tensors.size());
  for (const IntarsiaTensor& tensor : tensors) {
    const PortKey port = make_port_key(tensor, bindings.size());
    if (tensor.import_id != 0) {
      bindings.emplace_back(port, ImportId{tensor.import_id});
    } else {
      const HostView<void> view = make_checked_view(tensor, role, port);
      bindings.emplace_back(port, decltype(Binding::view){view.dtype, view.shape, view.data});
    }
  }
  return bindings;
}

RunOptions convert_run_options(const IntarsiaRunOptions* pointer) {
  const IntarsiaRunOptions c_options = copy_options(pointer);
  RunOptions options{.memory = c_options.memory ? &c_options.memory->memory : nullptr,
                     .zero_copy = c_options.require_zero_copy ? ZeroCopy::require : ZeroCopy::prefer,
                     .cancel = c_options.cancel ? &c_options.cancel->is_set : nullptr};
  if (std::isnan(c_options.timeout)) fail_invalid_argument("`timeout` is NaN");
  if (c_options.timeout != 0) {
    // 1e9 seconds (about 30 years) still fits in the clock's nanosecond count.
    const std::chrono::duration<double> seconds(std::clamp(c_options.timeout, 0.0, 1e9));
    options.deadline = std::chrono::steady_clock::now() + std::chrono::duration_cast<std::chrono::nanoseconds>(seconds);
  }
  return options;
}

}  // namespace

extern "C" INTARSIA_API const IntarsiaError* intarsia_cancel_create(IntarsiaCancel** cancel) {
  return translate_exceptions([&] {
    IntarsiaCancel*& result = reset_out_parameter(cancel, "cancel");
    result = new IntarsiaCancel;
  });
}

extern "C" INTARSIA_API const IntarsiaError* intarsia_cancel_set(IntarsiaCancel* cancel, int32_t cancelled) {
  return translate_exceptions([&] { require_non_null(cancel, "cancel")->is_set = cancelled != 0; });
}

extern "C" INTARSIA_API void intarsia_cancel_destroy(IntarsiaCancel* cancel) { delete cancel; }

extern "C" INTARSIA_API const IntarsiaError* intarsia_model_run(const IntarsiaModel* model,
                                                                const IntarsiaTensor* inputs, size_t input_count,
                                                                const IntarsiaTensor* outputs, size_t output_count,
                                                                const IntarsiaRunOptions* options,
                                                                const IntarsiaResults** results) {
  return translate_exceptions([&] {
    if (results) *results = nullptr;
    const IntarsiaModelInfo& info = require_non_null(model, "model")->info;
    alignas(InputBinding) std::byte stack[max_stack_bindings * sizeof(InputBinding)];
    std::pmr::monotonic_buffer_resource memory(stack, sizeof(stack), std::pmr::new_delete_resource());
    const auto input_bindings =
        make_bindings<InputBinding>(to_span(inputs, input_count, "inputs"), "input", info.input_count, memory);
    const auto output_bindings =
        make_bindings<OutputBinding>(to_span(outputs, output_count, "outputs"), "output", info.output_count, memory);
    auto owned = results ? std::make_unique<OwnedResults>(model->model) : nullptr;
    Results unbound_outputs = model->model.run(input_bindings, output_bindings, convert_run_options(options));
    if (!results) return;
    owned->set_results(model->model, std::move(unbound_outputs));
    *results = owned.release();
  });
}

extern "C" INTARSIA_API void intarsia_results_destroy(const IntarsiaResults* results) {
  delete static_cast<const OwnedResults*>(results);
}

}  // namespace intarsia::c_api
