#include "intarsia/model.h"

#include "base/error.h"
#include "runtime/async/owned_bindings.h"
#include "runtime/async/request_queue.h"
#include "runtime/exception_translation.h"
#include "runtime/inspect/describe.h"
#include "runtime/loaded_model.h"

namespace intarsia {
namespace {

struct OwnedRunArguments {
  runtime::OwnedBindings<const ConstTensorHandle, const void> inputs;
  runtime::OwnedBindings<TensorHandle, void> outputs;
  RunOptions options;
  std::shared_ptr<runtime::ExecutionContext> memory;
  std::shared_ptr<runtime::ExecutionContextPool> pool;
};

}  // namespace

const std::vector<TensorInfo>& Model::inputs() const { return model_->compiled->inputs(); }
const std::vector<TensorInfo>& Model::outputs() const { return model_->compiled->outputs(); }
bool Model::has_state() const { return !model_->compiled->graph().states().empty(); }
const std::vector<SourceFile>& Model::source_files() const { return model_->source_files; }

WorkingMemory Model::working_memory() const {
  return runtime::translate_exceptions(
      [&] { return WorkingMemory(model_, std::make_shared<runtime::ExecutionContext>(model_->compiled)); });
}

WorkingMemory Model::working_memory(const Arena& arena) const {
  return runtime::translate_exceptions([&] {
    return WorkingMemory(model_, std::make_shared<runtime::ExecutionContext>(model_->compiled, arena.arena_));
  });
}

const std::shared_ptr<runtime::ExecutionContext>& Model::get_execution_context(const WorkingMemory& memory) const {
  INTARSIA_REQUIRE(&memory.execution_context().model() == model_->compiled.get(),
                   "the working memory belongs to another model; get one from this model's working_memory");
  return memory.execution_context_;
}

Results Model::run(ListRef<InputBinding> inputs, ListRef<OutputBinding> outputs, const RunOptions& options) const {
  return runtime::translate_exceptions([&] {
    if (options.memory) return get_execution_context(*options.memory)->run(inputs, outputs, options);
    return model_->pool->run(inputs, outputs, options);
  });
}

Future Model::submit(ListRef<InputBinding> inputs, ListRef<OutputBinding> outputs, SubmitOptions options) const {
  INTARSIA_REQUIRE(options.priority >= Priority::high && options.priority <= Priority::low,
                   "priority must be high, normal or low, got {}", static_cast<int>(options.priority));
  return runtime::translate_exceptions([&] {
    const auto arguments = std::make_shared<OwnedRunArguments>(OwnedRunArguments{
        decltype(OwnedRunArguments::inputs)(inputs), decltype(OwnedRunArguments::outputs)(outputs), options.run,
        options.run.memory ? get_execution_context(*options.run.memory) : nullptr, model_->pool});
    const auto work = [arguments] {
      if (arguments->memory) {
        return arguments->memory->run(arguments->inputs.get(), arguments->outputs.get(), arguments->options);
      }
      return arguments->pool->run(arguments->inputs.get(), arguments->outputs.get(), arguments->options);
    };
    const void* serial_queue_key = arguments->memory.get();
    if (!serial_queue_key && has_state()) serial_queue_key = arguments->pool.get();
    const bool wait_for_room = options.wait_for_room;
    const std::function<bool()> should_stop_waiting = std::move(options.should_stop_waiting);
    auto request = std::make_shared<runtime::Request>(work, std::move(options), serial_queue_key);
    model_->async_executor->queue().push(request, wait_for_room, should_stop_waiting);
    return Future(std::move(request));
  });
}

ModelDescription Model::describe() const {
  return runtime::translate_exceptions([&] { return runtime::describe_model(*model_->compiled); });
}

ProgramDescription Model::describe_program(ListRef<InputShape> shapes) const {
  const runtime::CompiledModel& model = *model_->compiled;
  return runtime::translate_exceptions([&] { return runtime::describe_stage(model, *model.get_first_stage(shapes)); });
}

}  // namespace intarsia
