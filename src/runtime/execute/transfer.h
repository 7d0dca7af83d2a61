#pragma once

#include <utility>

#include "runtime/compile/compiled_model.h"
#include "runtime/execute/bound_stage.h"

namespace intarsia::runtime {

/// Executes the transfers of one stage during one run: by direct access, by import, or by copy.
class TransferExecutor {
 public:
  /// Binds the backend buffer of each transfer that writes to an owner buffer. If `is_main_graph`, the first slots are
  /// the caller's inputs and outputs.
  TransferExecutor(const CompiledModel& model, BoundStage& bound, std::span<TensorSlot> slots, bool is_main_graph,
                   const RunOptions& options);

  /// `context` belongs to the transfer's backend, and may be null.
  void execute_transfer(uint32_t transfer_index, BackendContext* context);

  /// Records that `context` has enqueued steps. Downloads of their results use its queue; any other operation waits for
  /// it.
  void defer_finish(BackendContext* context) { pending_context_ = context; }
  void finish_deferred() {
    if (pending_context_) std::exchange(pending_context_, nullptr)->finish();
  }

  /// Releases the imports, which must not outlive the memory that they wrap.
  static void release_imports(BoundStage& bound) noexcept;

 private:
  void copy_buffer(BufferId source, BufferId destination, BackendContext* context);
  void bind_backend_buffer(uint32_t transfer_index);
  bool try_bind_directly(const Transfer& transfer);
  /// Returns the failure reason, or null on success.
  const char* import_buffer(uint32_t transfer_index);
  void resolve_owner_address(const Transfer& transfer);
  void record_copy(const Transfer& transfer, const char* reason) const;

  const CompiledModel& model_;
  BoundStage& bound_;
  const Stage& stage_;
  std::span<TensorSlot> slots_;
  bool is_main_graph_;
  const RunOptions& options_;
  BackendContext* pending_context_ = nullptr;
};

}  // namespace intarsia::runtime
