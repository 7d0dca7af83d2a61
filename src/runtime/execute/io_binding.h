#pragma once

#include "runtime/compile/compiled_model.h"
#include "runtime/execute/tensor_slot.h"

namespace intarsia::runtime {

/// Reports a copy of a caller's tensor, or throws with `reason` if `options.zero_copy` forbids copies.
void record_io_copy(const RunOptions& options, std::string_view role, std::string_view name, size_t bytes,
                    std::string_view reason);

/// Validates a run's input and output bindings, and binds them to the main graph's slots: zero-copy if kernels can
/// access the memory in place, and through a staging copy otherwise.
class IoBinder {
 public:
  /// `slots` belong to the main graph.
  IoBinder(const CompiledModel& model, std::vector<TensorSlot>& slots);

  /// `arena` is a caller-owned or shared arena, which no binding may overlap. Call `end_run` afterwards, even on
  /// failure.
  void begin_run(std::span<const InputBinding> inputs, std::span<const OutputBinding> outputs,
                 const RunOptions& options, const Storage* arena);
  /// Binds or allocates the memory of an output once its type is known.
  void prepare_output(size_t output_index, const TensorType& type, size_t bytes);
  /// Copies staged outputs to the caller's memory, and returns the outputs that the binder allocated.
  Results collect_outputs();
  void end_run() noexcept;
  void clear_bindings();

  ImportId import_input(const PortKey& key, ConstTensorHandle buffer);
  ImportId import_output(const PortKey& key, TensorHandle buffer);
  void clear_import(ImportId id);
  void clear_imports() { imports_.clear(); }

  /// Returns the storage and offset of an input or output of the last run, if it has a storage that is still alive.
  std::pair<std::shared_ptr<Storage>, size_t> get_storage(SlotId slot) const;

 private:
  /// One input or output during a run.
  struct BoundTensor {
    bool is_bound = false;
    bool is_staged = false;
    HostView<std::byte> view;  // `view.data` is null for memory that requires mapping.
    size_t bytes = 0;
    const std::byte* low = nullptr;  // The host address range is [low, high).
    const std::byte* high = nullptr;
    ExternalTensor external;
    std::weak_ptr<Storage> storage;

    std::byte* host_address() { return view.data ? view.data : external.host_address(); }
    bool overlaps(const BoundTensor& other) const;
    /// Returns why kernels cannot access the tensor in place, or null.
    const char* get_copy_reason() const;
  };

  struct Import {
    uint64_t id = 0;
    SlotId slot = no_slot;
    ConstTensorHandle buffer;
  };

  bool is_output(SlotId slot) const { return slot >= first_output_; }
  std::string_view get_role(SlotId slot) const { return is_output(slot) ? "output" : "input"; }
  const TensorInfo& get_io_info(SlotId slot) const;

  template <typename Binding>
  void add_binding(SlotId slot, const Binding& binding);
  void read_handle(SlotId slot, const ConstTensorHandle& handle, BoundTensor& bound) const;
  void validate_binding(SlotId slot, BoundTensor& bound) const;
  void bind_input_slot(SlotId slot);
  void bind_output_slot(SlotId slot);
  void use_staging_buffer(SlotId slot, std::string_view reason);
  void use_in_place(SlotId slot);
  ImportId add_import(SlotId slot, ConstTensorHandle buffer);
  std::vector<Import>::iterator find_import(ImportId id);

  const CompiledModel& model_;
  std::vector<TensorSlot>& slots_;
  SlotId first_output_;
  std::vector<BoundTensor> bound_tensors_;  // Indexed by SlotId.
  std::vector<Import> imports_;
  const RunOptions* options_ = nullptr;
  Results results_;
};

}  // namespace intarsia::runtime
