#include "runtime/execute/bound_stage.h"

namespace intarsia::runtime {

BoundStage::BoundStage(std::shared_ptr<const Stage> compiled_stage)
    : stage(std::move(compiled_stage)),
      buffers(stage->buffers.size(), empty_tensor_address()),
      locations(stage->buffers.size()),
      transfer_states(stage->transfers.size()),
      bound_arenas_(stage->arenas.size()) {
  for (BufferId id = 0; id < buffers.size(); ++id) {
    const Buffer& buffer = stage->buffers[id];
    if (buffer.kind == Buffer::Kind::constant) buffers[id] = const_cast<std::byte*>(buffer.constant);
  }
}

void BoundStage::bind_arenas(std::span<const ArenaLocation> arenas) {
  for (size_t i = 0; i < bound_arenas_.size(); ++i) {
    const uint32_t domain = stage->arenas[i].domain;
    Storage* storage = arenas[domain].storage->get();
    const std::pair<const Storage*, const std::byte*> current{storage, storage->host_address()};
    if (std::exchange(bound_arenas_[i], current) == current) continue;
    for (BufferId id = 0; id < buffers.size(); ++id) {
      const Buffer& buffer = stage->buffers[id];
      if (buffer.needs_allocation() && buffer.domain == domain) {
        bind_buffer(id, storage, arenas[domain].offset + buffer.offset);
      }
    }
  }
}

void BoundStage::bind_buffer(BufferId buffer, Storage* storage, size_t offset) {
  locations[buffer] = {storage, offset};
  buffers[buffer] = storage->host_address() ? storage->host_address() + offset : nullptr;
}

void BoundStage::override_buffer(BufferId buffer, Storage* storage, size_t offset) {
  bind_buffer(buffer, storage, offset);
  for (auto& arena : bound_arenas_) arena = {};
}

}  // namespace intarsia::runtime
