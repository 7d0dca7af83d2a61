#include "runtime/execute/transfer.h"

#include "base/error.h"
#include "runtime/execute/io_binding.h"
#include "runtime/execute/reserve_storage.h"

namespace intarsia::runtime {
namespace {

/// Maps a buffer for host access for the duration of a scope.
class ScopedMapping {
 public:
  ScopedMapping(const BoundStage& bound, BufferId buffer, Access access) : address_(bound.buffers[buffer]) {
    if (address_) return;
    const BufferLocation& location = bound.locations[buffer];
    tensor_ = {location.storage, nullptr, location.offset, bound.stage->buffers[buffer].bytes, access};
    address_ = tensor_.host_address();
  }
  ~ScopedMapping() { tensor_.unmap(); }
  ScopedMapping(const ScopedMapping&) = delete;
  ScopedMapping& operator=(const ScopedMapping&) = delete;

  std::byte* address() const { return address_; }

 private:
  std::byte* address_;
  ExternalTensor tensor_;
};

/// Exports `buffer` as one of `sources`, or returns nullopt if none is supported.
std::optional<ExternalMemory> export_buffer(const BoundStage& bound, BufferId buffer, MemorySource sources) {
  const size_t bytes = bound.stage->buffers[buffer].bytes;
  const BufferLocation& location = bound.locations[buffer];
  for (const MemorySource source : {MemorySource::host, MemorySource::file_descriptor, MemorySource::device}) {
    if (!includes(sources, source)) continue;
    if (!location.storage) return ExternalMemory::host(static_cast<void*>(bound.buffers[buffer]), bytes);
    std::optional<ExternalMemory> memory = location.storage->exported(source);
    if (!memory) continue;
    if (source == MemorySource::host) {
      memory->address = static_cast<std::byte*>(memory->address) + location.offset;
    } else {
      memory->offset += location.offset;
    }
    memory->size = bytes;
    return memory;
  }
  return std::nullopt;
}

}  // namespace

TransferExecutor::TransferExecutor(const CompiledModel& model, BoundStage& bound, std::span<TensorSlot> slots,
                                   bool is_main_graph, const RunOptions& options)
    : model_(model),
      bound_(bound),
      stage_(*bound.stage),
      slots_(slots),
      is_main_graph_(is_main_graph),
      options_(options) {
  for (uint32_t transfer_index = 0; transfer_index < stage_.transfers.size(); ++transfer_index) {
    if (stage_.transfers[transfer_index].is_to_owner) bind_backend_buffer(transfer_index);
  }
}

void TransferExecutor::execute_transfer(uint32_t transfer_index, BackendContext* context) {
  const Transfer& transfer = stage_.transfers[transfer_index];
  if (!transfer.is_to_owner) {
    // An import may read the memory immediately.
    if (stage_.buffers[transfer.backend_buffer].kind == Buffer::Kind::imported) finish_deferred();
    bind_backend_buffer(transfer_index);
  }
  if (bound_.transfer_states[transfer_index].copy_reason) {
    return transfer.is_to_owner ? copy_buffer(transfer.backend_buffer, transfer.owner_buffer, context)
                                : copy_buffer(transfer.owner_buffer, transfer.backend_buffer, context);
  }
  if (transfer.is_to_owner && bound_.transfer_states[transfer_index].imported) {
    // A device may defer its writes to imported memory until the memory is mapped.
    finish_deferred();
    const ScopedMapping flush_mapping(bound_, transfer.backend_buffer, Access::read);
  }
}

void TransferExecutor::copy_buffer(BufferId source, BufferId destination, BackendContext* context) {
  const size_t size = stage_.buffers[source].bytes;
  const std::byte* source_address = bound_.buffers[source];
  std::byte* destination_address = bound_.buffers[destination];
  if (pending_context_ && !source_address && destination_address &&
      pending_context_->enqueue_download(bound_.locations[source], destination_address, size)) {
    return;
  }
  finish_deferred();
  if (context && source_address && !destination_address &&
      context->enqueue_upload(source_address, bound_.locations[destination], size)) {
    return;
  }
  const ScopedMapping source_mapping(bound_, source, Access::read);
  const ScopedMapping destination_mapping(bound_, destination, Access::write);
  std::memcpy(destination_mapping.address(), source_mapping.address(), size);
}

void TransferExecutor::release_imports(BoundStage& bound) noexcept {
  for (BoundStage::TransferState& state : bound.transfer_states) state.imported.reset();
}

void TransferExecutor::bind_backend_buffer(uint32_t transfer_index) {
  const Transfer& transfer = stage_.transfers[transfer_index];
  BoundStage::TransferState& state = bound_.transfer_states[transfer_index];
  const Buffer& buffer = stage_.buffers[transfer.backend_buffer];
  state.copy_reason = nullptr;
  if (try_bind_directly(transfer)) return;
  resolve_owner_address(transfer);
  if (buffer.kind == Buffer::Kind::planned) {
    state.copy_reason = "the backend can neither access nor import the tensor's memory";
  } else {
    state.copy_reason = import_buffer(transfer_index);
  }
  if (!state.copy_reason) return;
  record_copy(transfer, state.copy_reason);
  if (buffer.kind == Buffer::Kind::planned) return;
  reserve_storage(state.fallback, *model_.environment().backends()[transfer.backend].factory, buffer.bytes);
  bound_.bind_buffer(transfer.backend_buffer, state.fallback.get(), 0);
}

/// Binds a caller's handle directly if the backend can access its memory.
bool TransferExecutor::try_bind_directly(const Transfer& transfer) {
  const Buffer& owner = stage_.buffers[transfer.owner_buffer];
  const ExternalTensor* external = owner.kind == Buffer::Kind::slot ? slots_[owner.slot].external : nullptr;
  if (!external || !external->factory || external->mapped) return false;
  const InstalledBackend& backend = model_.environment().backends()[transfer.backend];
  if (!backend.can_use(*external->factory) || external->offset % external->factory->traits().alignment != 0) {
    return false;
  }
  bound_.override_buffer(transfer.backend_buffer, external->storage, external->offset);
  return true;
}

void TransferExecutor::resolve_owner_address(const Transfer& transfer) {
  const Buffer& owner = stage_.buffers[transfer.owner_buffer];
  if (owner.kind == Buffer::Kind::slot) bound_.buffers[transfer.owner_buffer] = slots_[owner.slot].host_address();
}

const char* TransferExecutor::import_buffer(uint32_t transfer_index) {
  const Transfer& transfer = stage_.transfers[transfer_index];
  const TensorHandleFactory& importer = *model_.environment().backends()[transfer.backend].importer;
  const Buffer& owner = stage_.buffers[transfer.owner_buffer];
  const MemorySource sources = model_.get_factory(owner).traits().export_sources & importer.traits().import_sources;
  std::optional<ExternalMemory> memory = export_buffer(bound_, transfer.owner_buffer, sources);
  if (!memory) return "the tensor's memory cannot be exported";
  memory->read_only = !transfer.is_to_owner;
  const bool on_host = memory->source == MemorySource::host;
  const uintptr_t start = on_host ? reinterpret_cast<uintptr_t>(memory->address) : memory->offset;
  if (start % importer.traits().import_alignment != 0) {
    return "the tensor is not aligned to the backend's import alignment";
  }
  std::shared_ptr<Storage>& imported = bound_.transfer_states[transfer_index].imported;
  try {
    imported = importer.import(*memory);
  } catch (const Error&) {
    return "the backend failed to import the tensor";
  }
  if (imported) {
    bound_.bind_buffer(transfer.backend_buffer, imported.get(), 0);
  } else {
    bound_.locations[transfer.backend_buffer] = {};
    bound_.buffers[transfer.backend_buffer] = static_cast<std::byte*>(memory->address);
  }
  return nullptr;
}

void TransferExecutor::record_copy(const Transfer& transfer, const char* reason) const {
  const Buffer& owner = stage_.buffers[transfer.owner_buffer];
  const size_t input_count = model_.inputs().size();
  if (is_main_graph_ && owner.kind == Buffer::Kind::slot && owner.slot < input_count + model_.outputs().size()) {
    const bool is_input = owner.slot < input_count;
    const TensorInfo& io_info = is_input ? model_.inputs()[owner.slot] : model_.outputs()[owner.slot - input_count];
    record_io_copy(options_, is_input ? "input" : "output", io_info.name, owner.bytes, reason);
  } else if (options_.report) {
    options_.report->copies.push_back({transfer.tensor->name, owner.bytes, reason});
  }
}

}  // namespace intarsia::runtime
