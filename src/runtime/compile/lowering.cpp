#include "runtime/compile/lowering.h"

#include <algorithm>

#include "base/error.h"
#include "runtime/compile/compiled_model.h"

namespace intarsia::runtime {
namespace {

constexpr BufferId no_buffer = ~BufferId{0};

class CopyStep final : public Step {
 public:
  CopyStep(BufferId source, BufferId destination, size_t bytes)
      : source_(source), destination_(destination), bytes_(bytes) {}
  void run(const StepContext& context) const override {
    std::memcpy(context.buffers[destination_], context.buffers[source_], bytes_);
  }

 private:
  BufferId source_;
  BufferId destination_;
  size_t bytes_;
};

class StageLowering final : public ProgramBuilder {
 public:
  StageLowering(const SpecializedGraph& specialized, const CompiledModel& model, int memory_saving_level, Stage& stage)
      : specialized_(specialized),
        model_(model),
        memory_saving_level_(memory_saving_level),
        stage_(stage),
        owner_buffers_(specialized.tensors.size(), no_buffer) {}

  void run() {
    const std::span<const ShapedNode> nodes = specialized_.nodes;
    stage_.steps.reserve(nodes.size());
    stage_.step_info.reserve(nodes.size());
    for (size_t first = 0; first < nodes.size(); first = end_node_) {
      const AssignedNode& assigned = *specialized_.assignments[first];
      while (end_node_ < nodes.size() && specialized_.assignments[end_node_]->partition == assigned.partition) {
        ++end_node_;
      }
      const std::span<const ShapedNode> segment = nodes.subspan(first, end_node_ - first);
      begin_segment(assigned.backend);
      for (const ShapedNode& node : segment) {
        for (const TensorId output : node.outputs) {
          if (specialized_.tensors[output].is_computed && is_live_out(output)) create_owner_buffer(output);
        }
      }
      assigned.partition->lower(segment, *this);
      end_segment();
    }
    begin_segment(model_.environment().fallback_backend());
    for (const auto& [tensor, slot] : specialized_.copies) add_copy(tensor, slot);
    end_segment();
    mark_host_accessed_slots();
  }

  Operand operand(TensorId tensor) const override {
    return {specialized_.tensors[tensor].type, specialized_.tensors[tensor].data};
  }

  bool is_live_out(TensorId tensor) const override { return specialized_.tensors[tensor].live_end > end_node_; }

  BufferId get_boundary_buffer(TensorId tensor) override {
    if (owner_buffers_[tensor] == no_buffer) create_owner_buffer(tensor);
    const BufferId owner_buffer = owner_buffers_[tensor];
    const EdgeKind edge = backend().select_edge_kind(model_.get_factory(stage_.buffers[owner_buffer]));
    if (edge == EdgeKind::direct || stage_.buffers[owner_buffer].bytes == 0) return owner_buffer;
    const auto [found, is_new] = backend_buffers_.try_emplace({owner_buffer, backend_});
    if (is_new) found->second = add_transfer(tensor, edge);
    return found->second;
  }

  BufferId create_buffer(size_t bytes) override {
    return add_buffer({.domain = model_.get_domain(backend_), .bytes = bytes});
  }

  void add_step(std::unique_ptr<Step> step, StepInfo info) override {
    stage_.steps.push_back({.step = std::move(step), .backend = backend_});
    stage_.step_info.push_back(std::move(info));
  }

  int thread_count() const override { return model_.environment().pool().thread_count(); }
  int memory_saving_level() const override { return memory_saving_level_; }
  bool allows_bands() const override { return model_.allows_bands(); }

 private:
  const InstalledBackend& backend() const { return model_.environment().backends()[backend_]; }

  BufferId add_buffer(const Buffer& buffer) {
    stage_.buffers.push_back(buffer);
    return stage_.buffers.size() - 1;
  }

  BufferId add_slot_buffer(SlotId slot, const TensorType& type, bool is_written) {
    const BufferId buffer = add_buffer({.kind = Buffer::Kind::slot, .bytes = type.byte_size(), .slot = slot});
    stage_.slots.push_back({slot, buffer, stage_.buffers[buffer].bytes, is_written ? &type : nullptr});
    return buffer;
  }

  void create_owner_buffer(TensorId id) {
    const SpecializedTensor& tensor = specialized_.tensors[id];
    const size_t bytes = tensor.type->byte_size();
    if (tensor.data) {
      owner_buffers_[id] = add_buffer({.kind = Buffer::Kind::constant, .bytes = bytes, .constant = tensor.data});
    } else if (tensor.slot != no_slot) {
      owner_buffers_[id] = add_slot_buffer(tensor.slot, *tensor.type, tensor.is_computed);
      if (tensor.is_computed) segment_outputs_.push_back(id);
    } else if (tensor.is_computed) {
      owner_buffers_[id] = create_buffer(bytes);
    } else {
      fail(ErrorCode::backend, R"(backend "{}" requested the constant "{}" after packing it)", backend().id(),
           tensor.source->name);
    }
  }

  BufferId add_transfer(TensorId tensor, EdgeKind edge) {
    const BufferId owner_buffer = owner_buffers_[tensor];
    const BufferId backend_buffer = create_buffer(stage_.buffers[owner_buffer].bytes);
    if (edge == EdgeKind::import) stage_.buffers[backend_buffer].kind = Buffer::Kind::imported;
    const bool is_to_owner = std::ranges::contains(segment_outputs_, tensor);
    stage_.transfers.push_back(
        {owner_buffer, backend_buffer, backend_, is_to_owner, specialized_.tensors[tensor].source});
    segment_transfers_.push_back(tensor);
    return backend_buffer;
  }

  void begin_segment(BackendId backend) {
    backend_ = backend;
    first_step_ = stage_.steps.size();
  }

  /// Inserts transfers before and after the segment, never inside it, where a device may still be executing.
  void end_segment() {
    if (stage_.steps.size() > first_step_) stage_.steps.back().ends_segment = true;
    uint32_t index = stage_.transfers.size() - segment_transfers_.size();
    for (const TensorId tensor : segment_transfers_) {
      const Transfer& transfer = stage_.transfers[index];
      const bool is_import = stage_.buffers[transfer.backend_buffer].kind == Buffer::Kind::imported;
      StepInfo info{
          .kernel = is_import ? "transfer.import" : "transfer.copy",
          .inputs = {make_dense_view(tensor, transfer.is_to_owner ? transfer.backend_buffer : transfer.owner_buffer)},
          .outputs = {make_dense_view(tensor, transfer.is_to_owner ? transfer.owner_buffer : transfer.backend_buffer)}};
      const size_t step_index = transfer.is_to_owner ? stage_.steps.size() : first_step_++;
      stage_.steps.insert(stage_.steps.begin() + step_index, {.transfer_index = index++});
      stage_.step_info.insert(stage_.step_info.begin() + step_index, std::move(info));
    }
    segment_transfers_.clear();
    segment_outputs_.clear();
  }

  void add_copy(TensorId tensor, SlotId slot) {
    const BufferId destination = add_slot_buffer(slot, type(tensor), true);
    const size_t bytes = stage_.buffers[destination].bytes;
    if (bytes == 0) return;
    const BufferId source = get_boundary_buffer(tensor);
    add_step(std::make_unique<CopyStep>(source, destination, bytes),
             {.kernel = "copy",
              .inputs = {make_dense_view(tensor, source)},
              .outputs = {make_dense_view(tensor, destination)}});
    stage_.steps.back().backend = no_backend;
  }

  BufferView make_dense_view(TensorId tensor, BufferId buffer) const {
    return {buffer, type(tensor).dtype, Layout::make_dense(type(tensor).shape)};
  }

  /// A caller's device buffer needs no host mapping if its slot is referenced only by one transfer.
  void mark_host_accessed_slots() {
    std::vector<int> use_counts(stage_.buffers.size());
    for (size_t i = 0; i < stage_.steps.size(); ++i) {
      const int weight = stage_.steps[i].step ? 2 : 1;
      for_each_buffer(stage_.step_info[i], [&](BufferId buffer) { use_counts.at(buffer) += weight; });
    }
    for (SlotUse& use : stage_.slots) use.needs_host_address = use_counts[use.buffer] != 1;
  }

  const SpecializedGraph& specialized_;
  const CompiledModel& model_;
  int memory_saving_level_;
  Stage& stage_;
  std::vector<BufferId> owner_buffers_;  // Indexed by TensorId.
  std::map<std::pair<BufferId, BackendId>, BufferId> backend_buffers_;

  // The segment being lowered: consecutive nodes of one partition.
  BackendId backend_ = no_backend;
  size_t end_node_ = 0;
  size_t first_step_ = 0;
  std::vector<TensorId> segment_outputs_;  // Only tensors stored in slots.
  std::vector<TensorId> segment_transfers_;
};

}  // namespace

void lower_stage(const SpecializedGraph& specialized, const CompiledModel& model, int memory_saving_level,
                 Stage& stage) {
  StageLowering(specialized, model, memory_saving_level, stage).run();
}

}  // namespace intarsia::runtime
