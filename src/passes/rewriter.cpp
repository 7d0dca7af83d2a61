#include "passes/rewriter.h"

#include <algorithm>

#include "ops/quantization/quantize.h"

namespace intarsia::passes {
namespace {

/// Allows weights to be widened from 8 to 32 bits twice, plus a fixed allowance for tables that the graph computes.
constexpr size_t folding_growth_factor = 8;
constexpr size_t folding_allowance = size_t{64} << 20;
/// Per initial node, on average. The most expansive pattern, `decompose_conv3d`, emits a few hundred.
constexpr size_t max_emitted_nodes = 1024;

/// Erases the producers of `unused`, and transitively their producers, as long as they have no other users.
void erase_upstream(Graph& graph, Values unused) {
  while (!unused.empty()) {
    Value* value = unused.back();
    unused.pop_back();
    if (!value || value->is_used()) continue;
    value->constant.reset();
    Node* node = value->producer;
    if (!node || std::ranges::any_of(node->outputs, &Value::is_used)) continue;
    unused.insert(unused.end(), node->inputs.begin(), node->inputs.end());
    graph.erase(*node);
  }
}

/// Patterns require up-to-date output types, and earlier rewrites may have refined the node's input types.
void refresh_types(RewriteState& state, Node& node) {
  const auto is_static = [](const Value* value) { return !value || value->type.is_static(); };
  const bool is_exact = std::ranges::all_of(node.inputs, is_static) && std::ranges::all_of(node.outputs, is_static);
  state.has_static_types.resize(state.graph.node_count());
  if (!is_exact || !state.has_static_types[node.id]) state.graph.reinfer_types(node);
  state.has_static_types[node.id] = is_exact;
}

Value* apply_first_matching_pattern(Rewriter& rewriter, const Node& node, std::span<const RewritePattern> patterns) {
  Graph& graph = rewriter.graph();
  for (const RewritePattern pattern : patterns) {
    const size_t first_new = graph.value_count();
    if (Value* replacement = pattern(rewriter, node)) return replacement;
    for (size_t id = graph.value_count(); id-- > first_new;) erase_upstream(graph, {&graph.values()[id]});
  }
  return nullptr;
}

}  // namespace

RewriteState::RewriteState(Graph& target_graph, LimitTracker& shared_limit_tracker,
                           const PipelineOptions& pipeline_options)
    : graph(target_graph),
      limit_tracker(shared_limit_tracker),
      options(pipeline_options),
      folding_budget(folding_allowance) {
  for (const IoInfo& input : graph.inputs()) {
    is_input.resize(std::max<size_t>(is_input.size(), input.value->id + 1));
    is_input[input.value->id] = true;
  }
  for (const Value& value : graph.values()) {
    if (value.constant) folding_budget += folding_growth_factor * value.type.byte_size();
  }
}

bool Rewriter::is_channel_constant(const Value* term, const Value* x) const {
  if (!term->constant || term->type.rank() > x->type.rank()) return false;
  const int64_t count = term->type.element_count();
  return count == 1 || (count > 1 && count == term->type.shape.back() && dims(x).back().is(count));
}

Value* Rewriter::emit_like(const Node& original, Op op, Values inputs) {
  return graph().add(std::move(op), std::move(inputs), original.name, &node_);
}

Values Rewriter::emit_with_input(Value* x) {
  Values inputs = node_.inputs;
  inputs[0] = x;
  return emit_unfolded(node_.op, std::move(inputs));
}

std::optional<Integers> Rewriter::find_constant_reshape_target(const Value* x, const Dims& target,
                                                               std::optional<size_t> inferred) const {
  const Dims& source = dims(x);
  const bool has_one_dynamic_dim = std::ranges::count(target, false, &Dim::is_static) == 1;
  Integers entries;
  for (size_t axis = 0; axis < target.size(); ++axis) {
    if (target[axis].is_static() && target[axis].factor > 0) {
      entries.push_back(target[axis].factor);
    } else if (axis < source.size() && source[axis] == target[axis]) {
      entries.push_back(0);
    } else if (axis == inferred || (has_one_dynamic_dim && std::ranges::count(target, Dim{0}) == 0)) {
      entries.push_back(-1);
    } else {
      return std::nullopt;
    }
  }
  return entries;
}

Value* Rewriter::reshape_as(Value* x, const Dims& target) {
  const Dims& source = dims(x);
  if (source == target) return x;
  if (const auto entries = find_constant_reshape_target(x, target)) return reshape(x, *entries);
  Values dim_sizes;
  for (Dim remaining : target) {
    Value* dim_value = nullptr;
    for (size_t axis = 0; axis < source.size(); ++axis) {
      const auto smaller = source[axis].is_static() ? std::nullopt : divide_exact(remaining, source[axis]);
      if (!smaller) continue;
      remaining = *smaller;
      dim_value = dim_value ? mul(dim_value, dim_size(x, axis)) : dim_size(x, axis);
    }
    if (!remaining.is_static()) return nullptr;
    if (!dim_value || remaining.factor != 1)
      dim_value = dim_value ? mul(dim_value, indices({remaining.factor})) : indices({remaining.factor});
    dim_sizes.push_back(dim_value);
  }
  return reshape_to(x, concat(std::move(dim_sizes)));
}

void Rewriter::replace(Value* from, Value* to) {
  if (ops::QuantizedType::from_type(from->type) != ops::QuantizedType::from_type(to->type)) {
    to = emit(ops::SetQuantization{from->type.quantization}, {to});
  }
  graph().replace_uses(from, to);
}

Value* Rewriter::replace_outputs(const Values& replacements) {
  for (size_t i = 1; i < replacements.size(); ++i) replace(node_.outputs[i], replacements[i]);
  return replacements[0];
}

void Rewriter::mark_rewritten(const Value* output) {
  state_.rewritten_nodes.resize(graph().node_count());
  if (output->producer) state_.rewritten_nodes[output->producer->id] = true;
}

void apply_patterns_greedily(RewriteState& state, std::span<const RewritePattern> any_rank,
                             std::span<const RewritePattern> ranked) {
  Graph& graph = state.graph;
  // The worklist, a stack. Each node is represented by its first output, which outlives it.
  Values worklist;
  for (auto node = graph.nodes().rbegin(); node != graph.nodes().rend(); ++node) worklist.push_back(node->outputs[0]);
  // Patterns are optional for correctness, so this limit safely stops two that undo each other from hanging the load.
  const size_t max_nodes = graph.node_count() + max_emitted_nodes * worklist.size();
  while (!worklist.empty()) {
    Node* node = worklist.back()->producer;
    worklist.pop_back();
    if (!node) continue;
    refresh_types(state, *node);
    state.shapes.update(*node);
    if (graph.node_count() > max_nodes) continue;

    const size_t first_new = graph.value_count();
    Rewriter rewriter(state, *node);
    Value* replacement = apply_first_matching_pattern(rewriter, *node, any_rank);
    if (!replacement && is_ranked(*node)) replacement = apply_first_matching_pattern(rewriter, *node, ranked);
    if (!replacement) continue;

    rewriter.replace(node->outputs[0], replacement);
    Values unused = {node->outputs[0]};
    for (size_t id = graph.value_count(); id-- > first_new;) {
      Value* added = &graph.values()[id];
      unused.push_back(added);
      if (added->producer && added->producer->outputs[0] == added) worklist.push_back(added);
    }
    erase_upstream(graph, std::move(unused));
  }
}

}  // namespace intarsia::passes
