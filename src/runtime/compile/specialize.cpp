#include "runtime/compile/specialize.h"

#include <algorithm>
#include <limits>

#include "base/checked_math.h"
#include "base/error.h"
#include "base/limit_tracker.h"
#include "ops/control_flow/control_flow.h"

namespace intarsia::runtime {
namespace {

/// Larger results are computed by steps: reference kernels are slow, and every cached stage would store a copy.
constexpr size_t max_folded_bytes = 4096;
constexpr size_t live_out_index = std::numeric_limits<size_t>::max();

void require_same_type(const State& state, const TensorType& next) {
  const TensorType& current = state.current->type;
  INTARSIA_REQUIRE(next.dtype == current.dtype && next.shape == current.shape,
                   "the state \"{}\" is {}, but its next value is {}", state.current->name, to_string(current),
                   to_string(next));
}

class ShapeSpecializer {
 public:
  ShapeSpecializer(Stage& stage, const Limits& limits)
      : stage_(stage), limits_(limits), layout_(*stage.start->scopes[0].graph->graph) {}

  SpecializedGraph run() {
    restore_resume_point();
    while (process_next_node()) {
    }
    eliminate_dead_nodes();
    return std::move(specialized_);
  }

 private:
  struct Scope {
    const PartitionedGraph* graph;
    size_t node_index;
    std::vector<TensorId> tensors;  // Indexed by value id.
  };

  void restore_resume_point() {
    const ResumePoint& start = *stage_.start;
    const PartitionedGraph& root = *start.scopes[0].graph;
    specialized_.tensors.reserve(root.graph->value_count());
    specialized_.nodes.reserve(root.nodes.size());
    is_slot_used_.assign(layout_.first_free, true);
    const int64_t* key = stage_.key.data() + 1;
    for (const LiveTensor& live_tensor : start.tensors) add_live_in_tensor(live_tensor, key);
    for (const ResumePoint::Scope& saved : start.scopes) {
      Scope& scope = push_scope(*saved.graph);
      scope.node_index = saved.node_index;
      for (const auto& [value, tensor] : saved.live) scope.tensors[value] = tensor;
    }
  }

  /// Adds a live-in tensor, and advances `key` past the tensor's shape or value.
  void add_live_in_tensor(const LiveTensor& live_tensor, const int64_t*& key) {
    const TensorType* type = &live_tensor.type;
    TensorPtr value = live_tensor.value;
    if (live_tensor.shape_in_key) {
      type = store_types({live_tensor.type.with_shape(Shape(key + 1, key + 1 + *key))});
      key += 1 + *key;
    } else if (live_tensor.value_in_key) {
      const size_t bytes = type->byte_size();
      value = Tensor::borrow(*type, {reinterpret_cast<const std::byte*>(key), bytes}, nullptr)->to_owned();
      key += ceil_div(static_cast<int64_t>(bytes), sizeof(int64_t));
    }
    specialized_.tensors[add_tensor(type, live_tensor.source, std::move(value))].slot = live_tensor.slot;
    if (live_tensor.slot == no_slot) return;
    if (live_tensor.slot >= is_slot_used_.size()) is_slot_used_.resize(live_tensor.slot + 1);
    is_slot_used_[live_tensor.slot] = true;
  }

  Scope& push_scope(const PartitionedGraph& graph) {
    scopes_.push_back({&graph, 0, std::vector<TensorId>(graph.graph->value_count(), no_tensor)});
    return scopes_.back();
  }

  const TensorType* store_types(Types types) { return stage_.types.emplace_back(std::move(types)).data(); }

  TensorId add_tensor(const TensorType* type, const Value* source, TensorPtr value) {
    check_tensor_limits(limits_, *type);
    const std::byte* data = value ? value->ref().data() : nullptr;
    if (!data && type->is_static() && type->element_count() == 0) data = empty_tensor_address();
    specialized_.tensors.push_back({.type = type, .data = data, .value = std::move(value), .source = source});
    return specialized_.tensors.size() - 1;
  }

  /// Adds a constant to the tensor table on its first use.
  TensorId get_tensor_id(Scope& scope, const Value* value) {
    if (!value) return no_tensor;
    TensorId& tensor = scope.tensors[value->id];
    if (tensor == no_tensor) tensor = add_tensor(&value->type, value, value->constant);
    return tensor;
  }

  TensorId define_tensor(const Value* output, const TensorType* type, TensorPtr value) {
    return scopes_.back().tensors[output->id] = add_tensor(type, output, std::move(value));
  }

  /// Processes one node or the end of a graph. Returns false at the end of the stage.
  bool process_next_node() {
    Scope& scope = scopes_.back();
    if (scope.node_index == scope.graph->nodes.size()) {
      if (scopes_.size() > 1) return leave_branch();
      assign_output_slots(true);
      return false;
    }
    const AssignedNode& assigned = scope.graph->nodes[scope.node_index];
    inputs_.clear();
    operands_.clear();
    for (const Value* input : assigned.node->inputs) {
      const TensorId id = inputs_.emplace_back(get_tensor_id(scope, input));
      operands_.push_back(input ? Operand{specialized_.tensors[id].type, specialized_.tensors[id].data} : Operand{});
    }
    try {
      return assigned.node->op.as<ops::If>() ? enter_branch(assigned) : specialize_node(assigned);
    } catch (const Error& error) {
      rethrow_with_context(assigned.node->get_label(), error);
    }
  }

  bool enter_branch(const AssignedNode& assigned) {
    const Inputs inputs(operands_);
    assigned.node->op.infer(inputs);
    const std::optional<ConstTensorRef> condition = inputs.value(0);
    if (!condition) return end_stage_for_values(inputs.missing_values());
    ++scopes_.back().node_index;
    Scope& branch = push_scope(*assigned.subgraphs[condition->get_int64(0) != 0 ? 0 : 1]);
    size_t index = 1;
    for (const IoInfo& branch_input : branch.graph->graph->inputs()) {
      INTARSIA_REQUIRE(is_shape_compatible(branch_input.value->type, inputs.shape(index)),
                       "input {} is {}, but the branch expects {}", index, to_string(inputs.type(index)),
                       to_string(branch_input.value->type));
      branch.tensors[branch_input.value->id] = inputs_[index++];
    }
    return true;
  }

  bool leave_branch() {
    Scope& branch = scopes_.back();
    Scope& parent = scopes_[scopes_.size() - 2];
    const Node& node = *parent.graph->nodes[parent.node_index - 1].node;
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      parent.tensors[node.outputs[i]->id] = get_tensor_id(branch, branch.graph->graph->outputs()[i].value);
    }
    scopes_.pop_back();
    return true;
  }

  bool specialize_node(const AssignedNode& assigned) {
    const Node& node = *assigned.node;
    const Inputs inputs(operands_);
    Types types = node.op.infer(inputs);
    if (types.size() != node.outputs.size()) {
      fail(ErrorCode::internal, "the node has {} outputs, but shape inference returned {}", node.outputs.size(),
           types.size());
    }
    const auto is_constant = [](const Operand& operand) { return !operand.type || operand.data; };
    const bool can_fold = node.op.reads_types_only() || (node.op.can_evaluate() && !node.op.is_random() &&
                                                         std::ranges::all_of(operands_, is_constant));
    if (!assigned.partition) {
      if (!can_fold) return end_stage_with_call(assigned, std::move(types));
      define_values(node, node.op.compute(inputs));
      return true;
    }
    // Backends compute a view's layout during lowering, so all inputs but the first must be constant.
    for (size_t i = 1; node.op.is_view() && i < inputs.size(); ++i) {
      if (inputs.has(i)) inputs.value(i);
    }
    if (!inputs.missing_values().empty()) return end_stage_for_values(inputs.missing_values());

    size_t max_output_bytes = 0;
    for (const TensorType& type : types) {
      if (!type.is_static()) {
        fail(ErrorCode::unsupported, "cannot infer a static output shape: got {}", to_string(type));
      }
      max_output_bytes = std::max(max_output_bytes, type.byte_size());
    }
    if (max_output_bytes == 0 || (can_fold && max_output_bytes <= max_folded_bytes)) {
      fold_node(node, inputs, std::move(types), max_output_bytes > 0);
    } else {
      add_node(assigned, std::move(types));
    }
    return true;
  }

  void fold_node(const Node& node, const Inputs& inputs, Types types, bool has_elements) {
    results_.clear();
    result_refs_.clear();
    for (TensorType& type : types) {
      auto result = Tensor::allocate(std::move(type));
      result_refs_.push_back(result->mutable_ref());
      results_.push_back(std::move(result));
    }
    if (has_elements) node.op.evaluate(inputs, result_refs_);
    define_values(node, results_);
  }

  void define_values(const Node& node, const std::vector<TensorPtr>& values) {
    for (size_t i = 0; i < values.size(); ++i) define_tensor(node.outputs[i], &values[i]->type(), values[i]);
    ++scopes_.back().node_index;
  }

  void add_node(const AssignedNode& assigned, Types types) {
    ShapedNode shaped{assigned.node, inputs_, {}};
    const TensorType* type = store_types(std::move(types));
    for (const Value* output : assigned.node->outputs) {
      SpecializedTensor& tensor =
          specialized_.tensors[shaped.outputs.emplace_back(define_tensor(output, type++, nullptr))];
      tensor.is_computed = tensor.data == nullptr;
    }
    specialized_.nodes.push_back(std::move(shaped));
    specialized_.assignments.push_back(&assigned);
    ++scopes_.back().node_index;
  }

  /// Ends the stage before the current node. The next stage resumes at that node, keyed by the values of its `missing`
  /// inputs.
  bool end_stage_for_values(const std::vector<size_t>& missing) {
    std::vector<TensorId> keyed_values;
    for (const size_t index : missing) {
      const SpecializedTensor& tensor = specialized_.tensors[inputs_[index]];
      if (!tensor.is_computed && tensor.slot == no_slot) {
        fail(ErrorCode::internal, "constant input {} was released after packing", index);
      }
      keyed_values.push_back(inputs_[index]);
    }
    assign_output_slots(false);
    save_resume_point(keyed_values, {});
    return false;
  }

  /// Ends the stage with the current node as a host call. The next stage is keyed by the node's output shapes.
  bool end_stage_with_call(const AssignedNode& assigned, Types types) {
    assign_output_slots(false);
    HostOpCall& call = stage_.call.emplace(HostOpCall{.node = &assigned});
    for (const TensorId input : inputs_) {
      call.inputs.push_back(input == no_tensor ? LiveTensor{} : mark_live_out(input));
    }
    std::vector<TensorId> results;
    const TensorType* type = store_types(std::move(types));
    for (const Value* output : assigned.node->outputs) {
      SpecializedTensor& result = specialized_.tensors[results.emplace_back(define_tensor(output, type++, nullptr))];
      result.slot = call.outputs.emplace_back(allocate_slot());
    }
    ++scopes_.back().node_index;
    save_resume_point({}, results);
    return false;
  }

  void save_resume_point(const std::vector<TensorId>& keyed_values, const std::vector<TensorId>& keyed_shapes) {
    auto next = std::make_shared<ResumePoint>();
    std::vector<uint32_t> indices(specialized_.tensors.size(), no_tensor);
    const auto get_live_index = [&](TensorId tensor) {
      if (indices[tensor] != no_tensor) return indices[tensor];
      indices[tensor] = next->tensors.size();
      LiveTensor& live_tensor = next->tensors.emplace_back(mark_live_out(tensor));
      live_tensor.value_in_key = std::ranges::contains(keyed_values, tensor);
      live_tensor.shape_in_key = std::ranges::contains(keyed_shapes, tensor);
      if (live_tensor.value_in_key || live_tensor.shape_in_key) next->keyed_indices.push_back(indices[tensor]);
      return indices[tensor];
    };
    for (const Scope& scope : scopes_) {
      ResumePoint::Scope saved{scope.graph, scope.node_index, {}};
      for (uint32_t value = 0; value < scope.tensors.size(); ++value) {
        if (scope.tensors[value] == no_tensor || scope.graph->live_end[value] <= scope.node_index) continue;
        saved.live.emplace_back(value, get_live_index(scope.tensors[value]));
      }
      next->scopes.push_back(std::move(saved));
    }
    stage_.next = std::move(next);
  }

  LiveTensor mark_live_out(TensorId id) {
    SpecializedTensor& tensor = specialized_.tensors[id];
    tensor.live_end = live_out_index;
    if (tensor.is_computed && tensor.slot == no_slot) tensor.slot = allocate_slot();
    return {.type = *tensor.type, .value = tensor.value, .slot = tensor.slot, .source = tensor.source};
  }

  SlotId allocate_slot() {
    while (next_slot_ < is_slot_used_.size() && is_slot_used_[next_slot_]) ++next_slot_;
    if (next_slot_ == is_slot_used_.size()) is_slot_used_.push_back(true);
    return next_slot_++;
  }

  /// Assigns the graph outputs and next states that this stage computes directly to their slots. The last stage copies
  /// the remaining ones.
  void assign_output_slots(bool is_last_stage) {
    Scope& root = scopes_.front();
    const auto assign_slot = [&](const Value* value, SlotId slot) {
      const TensorId id = is_last_stage ? get_tensor_id(root, value) : root.tensors[value->id];
      if (id == no_tensor) return;
      SpecializedTensor& tensor = specialized_.tensors[id];
      tensor.live_end = live_out_index;
      if (tensor.is_computed && tensor.slot == no_slot) tensor.slot = slot;
      if (is_last_stage && tensor.slot != slot) specialized_.copies.emplace_back(id, slot);
    };
    SlotId slot = layout_.first_output;
    for (const IoInfo& output : root.graph->graph->outputs()) assign_slot(output.value, slot++);
    slot = layout_.first_next_state;
    for (const State& state : root.graph->graph->states()) {
      if (state.next != state.current) assign_slot(state.next, slot);
      if (is_last_stage) require_same_type(state, *specialized_.tensors[get_tensor_id(root, state.next)].type);
      ++slot;
    }
  }

  /// Removes nodes whose only use was a folded shape computation, and computes each tensor's lifetime.
  void eliminate_dead_nodes() {
    const auto is_needed = [&](TensorId tensor) { return specialized_.tensors[tensor].live_end > 0; };
    const size_t count = specialized_.nodes.size();
    size_t first_live = count;
    for (size_t i = count; i-- > 0;) {
      if (std::ranges::none_of(specialized_.nodes[i].outputs, is_needed)) continue;
      for (const TensorId input : specialized_.nodes[i].inputs) {
        if (input != no_tensor && !is_needed(input)) specialized_.tensors[input].live_end = 1;
      }
      if (--first_live == i) continue;
      specialized_.nodes[first_live] = std::move(specialized_.nodes[i]);
      specialized_.assignments[first_live] = specialized_.assignments[i];
    }
    specialized_.nodes.erase(specialized_.nodes.begin(), specialized_.nodes.begin() + first_live);
    specialized_.assignments.erase(specialized_.assignments.begin(), specialized_.assignments.begin() + first_live);
    for (size_t i = 0; i < specialized_.nodes.size(); ++i) {
      for (const TensorId input : specialized_.nodes[i].inputs) {
        if (input == no_tensor) continue;
        specialized_.tensors[input].live_end = std::max(specialized_.tensors[input].live_end, i + 1);
      }
    }
    for (const SpecializedTensor& tensor : specialized_.tensors) {
      if (tensor.live_end > 0 && tensor.value) stage_.values.push_back(tensor.value);
    }
    stage_.slot_count = is_slot_used_.size();
  }

  Stage& stage_;
  const Limits& limits_;
  SlotLayout layout_;
  SpecializedGraph specialized_;
  std::vector<Scope> scopes_;
  std::vector<bool> is_slot_used_;
  SlotId next_slot_ = 0;

  // Buffers for the current node, stored here to reuse their capacity.
  std::vector<TensorId> inputs_;
  std::vector<Operand> operands_;
  std::vector<TensorPtr> results_;
  std::vector<TensorRef> result_refs_;
};

}  // namespace

SpecializedGraph specialize_stage(Stage& stage, const Limits& limits) { return ShapeSpecializer(stage, limits).run(); }

}  // namespace intarsia::runtime
