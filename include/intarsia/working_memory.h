#pragma once

#include "intarsia/binding.h"
#include "intarsia/tensor_handle.h"

namespace intarsia {

class Model;
namespace runtime {
class HostArena;
class LoadedModel;
class ExecutionContext;
}  // namespace runtime

/// Host memory for the intermediates of working memories that run sequentially, of one or several models. Copies share
/// the memory. Concurrent use by two runs is an error.
class INTARSIA_API Arena {
 public:
  /// Grows to the largest size that any of its users needs.
  Arena();
  /// Uses `bytes`, which must be 64-byte aligned and outlive every run on the arena. A run that needs more fails and
  /// reports the required size.
  explicit Arena(std::span<std::byte> bytes);

  size_t nbytes() const;

 private:
  friend class Model;
  std::shared_ptr<runtime::HostArena> arena_;
};

/// Borrowed handles to the tensors that one step reads and writes. They are invalidated by the next run, by `free`, or
/// by freeing a buffer that the caller bound. Later steps reuse an intermediate's memory unless the strategy prevents
/// it.
struct StepBindings {
  std::string kernel;
  std::vector<uint32_t> nodes;
  std::vector<ConstTensorHandle> inputs;
  std::vector<TensorHandle> outputs;
};

/// One input or output of one step.
struct Slot {
  size_t step = 0;
  size_t index = 0;

  bool operator==(const Slot&) const = default;
};

/// All mutable state of a request: arenas, scratch, device queues and recurrent state. Create one per thread or stream
/// with Model::working_memory. It keeps its model alive. Concurrent use throws ErrorCode::invalid_state. It remains
/// usable after any error.
class INTARSIA_API WorkingMemory {
 public:
  WorkingMemory(WorkingMemory&&) noexcept = default;
  WorkingMemory& operator=(WorkingMemory&&) noexcept = default;

  Model model() const;

  /// Plans and allocates before the first run. Inputs whose declared shape is static may be omitted.
  void allocate(ListRef<InputShape> shapes = {});
  /// Frees everything except the recurrent state and the imports. The next run allocates again.
  void free();
  bool is_allocated() const;
  /// The total size in bytes of the arenas (including a shared one), scratch and state.
  size_t nbytes() const;
  /// Resets recurrent state to its initial value.
  void reset();

  /// Validates `buffer` against an input or output once, and retains it so that runs on this memory can bind it by id,
  /// as for a camera's ring of buffers. Throws, with the reason, if using it would need a copy.
  ImportId import_input(PortKey input, ConstTensorHandle buffer);
  ImportId import_output(PortKey output, TensorHandle buffer);
  void clear_import(ImportId id);
  void clear_imports();

  /// Waits until every device has finished the last run's outputs. `Model::run` does so before it returns.
  void sync_outputs();

  // The remaining methods describe the last run or `allocate`, and throw ErrorCode::invalid_state if that failed or
  // there was none. With data-dependent shapes, only the steps after the last such shape are reported. Inputs and
  // outputs are empty handles until a run binds them.

  size_t step_count() const;
  StepBindings step(size_t position) const;
  /// The last step that computes node `node_id`. Throws if there is none, as when the node became a view.
  StepBindings step_of_node(uint32_t node_id) const;
  ConstTensorHandle input(PortKey input) const;
  ConstTensorHandle output(PortKey output) const;
  /// The steps that read an input.
  std::vector<Slot> input_slots(PortKey input) const;
  /// The steps that write an output.
  std::vector<Slot> output_slots(PortKey output) const;

 private:
  friend class Model;
  WorkingMemory(std::shared_ptr<runtime::LoadedModel> model,
                std::shared_ptr<runtime::ExecutionContext> execution_context)
      : model_(std::move(model)), execution_context_(std::move(execution_context)) {}
  runtime::ExecutionContext& execution_context() const;

  std::shared_ptr<runtime::LoadedModel> model_;
  std::shared_ptr<runtime::ExecutionContext> execution_context_;
};

}  // namespace intarsia
