#include "runtime/inspect/describe.h"

#include <algorithm>
#include <ranges>
#include <unordered_set>

#include "intarsia/memory_strategy.h"

namespace intarsia {

std::string_view name_of(EdgeKind kind) {
  if (kind == EdgeKind::direct) return "direct";
  return kind == EdgeKind::import ? "import" : "copy";
}

namespace runtime {
namespace {

std::string get_backend_name(const CompiledModel& model, BackendId backend) {
  return std::string(backend == no_backend ? "runtime" : model.environment().backends()[backend].id());
}

/// Shape computations are constant-folded, so they are not reported as running on the fallback backend.
BackendId get_reported_backend(const CompiledModel& model, const AssignedNode& assigned) {
  const bool is_folded = assigned.is_shape_computation && assigned.backend == model.environment().fallback_backend();
  return is_folded ? no_backend : assigned.backend;
}

std::vector<TensorInfo> describe_values(std::span<Value* const> values) {
  std::vector<TensorInfo> infos;
  infos.reserve(values.size());
  for (const Value* value : values) infos.push_back(value ? TensorInfo{value->name, value->type} : TensorInfo{});
  return infos;
}

void add_edges(const CompiledModel& model, const AssignedNode& consumer, std::vector<EdgeDescription>& edges) {
  const std::vector<InstalledBackend>& backends = model.environment().backends();
  const std::vector<Value*>& inputs = consumer.node->inputs;
  if (!consumer.partition || consumer.is_shape_computation) return;
  for (auto input = inputs.begin(); input != inputs.end(); ++input) {
    if (!*input || !(*input)->producer || std::ranges::contains(inputs.begin(), input, *input)) continue;
    const uint32_t producer_id = model.get_node_id((*input)->producer);
    const AssignedNode& producer = *model.nodes()[producer_id].first;
    if (!producer.partition || producer.is_shape_computation || producer.backend == consumer.backend) continue;
    const EdgeKind kind = backends[consumer.backend].select_edge_kind(*backends[producer.backend].factory);
    edges.push_back({(*input)->name, producer_id, model.get_node_id(consumer.node), kind});
  }
}

std::vector<TensorType> describe_views(std::span<const BufferView> views) {
  std::vector<TensorType> types;
  types.reserve(views.size());
  for (const BufferView& view : views) types.push_back({view.dtype, view.layout.shape});
  return types;
}

BlockDescription describe_block(const Stage& stage, BufferId id) {
  const Buffer& buffer = stage.buffers[id];
  const StepInfo& first = stage.step_info[buffer.first_step];
  BlockDescription block{first.kernel, buffer.first_step, buffer.end_step, buffer.offset, buffer.bytes};
  block.is_scratch = std::ranges::contains(first.scratch, id);
  if (!first.nodes.empty()) {
    block.name = block.is_scratch ? first.nodes.front()->get_label() : first.nodes.back()->outputs[0]->name;
  }
  return block;
}

}  // namespace

ModelDescription describe_model(const CompiledModel& model) {
  ModelDescription description;
  std::unordered_set<const Value*> weights;
  for (const auto& [assigned, parent] : model.nodes()) {
    const Node& node = *assigned->node;
    description.nodes.push_back(
        {model.get_node_id(&node), node.name, std::string(node.op.name()), node.op.attributes(),
         describe_values(node.inputs), describe_values(node.outputs),
         get_backend_name(model, get_reported_backend(model, *assigned)),
         assigned->refusals | std::views::transform(&NodeRefusal::description) | std::ranges::to<std::vector>(),
         parent});
    add_edges(model, *assigned, description.edges);
    for (const auto [input_index, input] : std::views::enumerate(node.inputs)) {
      if (!input || input->producer) continue;
      const bool is_weight =
          input->constant || (assigned->partition && assigned->partition->has_packed(node, input_index));
      if (is_weight && weights.insert(input).second) description.weight_bytes += input->type.byte_size();
    }
  }
  for (const State& state : model.graph().states()) {
    description.states.push_back({state.current->name, state.current->type});
  }
  return description;
}

StepDescription describe_step(const CompiledModel& model, const Stage& stage, size_t step_index) {
  const StepInfo& info = stage.step_info[step_index];
  StepDescription step{.backend = get_backend_name(model, stage.steps[step_index].backend),
                       .kernel = info.kernel,
                       .inputs = describe_views(info.inputs),
                       .outputs = describe_views(info.outputs),
                       .multiply_adds = info.multiply_adds};
  for (const Node* node : info.nodes) step.nodes.push_back(model.get_node_id(node));
  return step;
}

StepDescription describe_call(const CompiledModel& model, const HostOpCall& call, std::span<const TensorPtr> results) {
  StepDescription step{get_backend_name(model, no_backend), "reference", {model.get_node_id(call.node->node)}};
  for (const LiveTensor& input : call.inputs) {
    if (input.source) step.inputs.push_back(input.type);
  }
  for (const TensorPtr& result : results) step.outputs.push_back(result->type());
  return step;
}

ProgramDescription describe_stage(const CompiledModel& model, const Stage& stage) {
  ProgramDescription program{.outputs = model.outputs(), .is_complete = !stage.next};
  for (size_t i = 0; i < stage.steps.size(); ++i) program.steps.push_back(describe_step(model, stage, i));
  for (const auto& [domain, bytes] : stage.arenas) {
    const MemoryDomain& memory = model.domains()[domain];
    ArenaDescription arena{memory.factory->id(), std::string(memory.strategy->name()), bytes};
    for (BufferId id = 0; id < stage.buffers.size(); ++id) {
      const Buffer& buffer = stage.buffers[id];
      if (buffer.needs_allocation() && buffer.domain == domain) arena.blocks.push_back(describe_block(stage, id));
    }
    program.arenas.push_back(std::move(arena));
  }
  const SlotLayout layout(model.graph());
  for (const SlotUse& use : stage.slots) {
    if (!program.is_complete || !use.written_type || use.slot >= layout.first_state) continue;
    TensorInfo& output = program.outputs[use.slot - layout.first_output];
    output.type = *use.written_type;
    output.dim_names.clear();
  }
  return program;
}

}  // namespace runtime
}  // namespace intarsia
