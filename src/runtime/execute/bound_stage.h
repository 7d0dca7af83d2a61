#pragma once

#include "runtime/execute/tensor_slot.h"

namespace intarsia::runtime {

/// The storage and base offset of one of a stage's arenas.
struct ArenaLocation {
  const std::shared_ptr<Storage>* storage = nullptr;
  size_t offset = 0;
};

/// A stage bound to the buffer addresses of one working memory.
struct BoundStage {
  /// Per-run state of a Transfer's backend buffer.
  struct TransferState {
    std::shared_ptr<Storage> imported;
    std::shared_ptr<Storage> fallback;  ///< Receives a copy if the import fails.
    const char* copy_reason = nullptr;  ///< Null unless this run copies.
  };

  explicit BoundStage(std::shared_ptr<const Stage> compiled_stage);

  /// Binds the planned buffers to `arenas`, which is indexed by domain. Skips arenas that are already bound.
  void bind_arenas(std::span<const ArenaLocation> arenas);
  void bind_buffer(BufferId buffer, Storage* storage, size_t offset);
  /// Like `bind_buffer`, but only until the next `bind_arenas`.
  void override_buffer(BufferId buffer, Storage* storage, size_t offset);

  std::shared_ptr<const Stage> stage;
  std::vector<std::byte*> buffers;
  std::vector<BufferLocation> locations;
  std::vector<TransferState> transfer_states;  ///< Parallel to Stage::transfers.

 private:
  std::vector<std::pair<const Storage*, const std::byte*>> bound_arenas_;  // Parallel to Stage::arenas.
};

}  // namespace intarsia::runtime
