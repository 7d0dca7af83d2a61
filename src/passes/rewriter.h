#pragma once

#include "base/limit_tracker.h"
#include "passes/analysis/symbolic_shapes.h"
#include "passes/pattern_match.h"
#include "passes/pipeline.h"

namespace intarsia::passes {

/// State that persists across calls of `apply_patterns_greedily` on one graph.
struct RewriteState {
  RewriteState(Graph& target_graph, LimitTracker& shared_limit_tracker, const PipelineOptions& pipeline_options = {});

  Graph& graph;
  LimitTracker& limit_tracker;  ///< Shared by the whole model load.
  PipelineOptions options;
  SymbolicShapes shapes;
  std::vector<bool> is_input;          ///< Indexed by value id, up to the last graph input.
  std::vector<bool> rewritten_nodes;   ///< Indexed by node id, up to the last marked node.
  std::vector<bool> has_static_types;  ///< Indexed by node id: whether inference has run with all types static.
  size_t folding_budget;               ///< The bytes that constant folding may still add to this graph.
};

/// The interface through which a pattern edits the graph. Emitted nodes precede the matched node and take its name.
class Rewriter : public ops::OpBuilder {
 public:
  Rewriter(RewriteState& state, const Node& node)
      : OpBuilder(state.graph, node.name, &node), state_(state), node_(node) {}

  RewriteState& state() const { return state_; }
  const Dims& dims(const Value* value) const { return state_.shapes.dims(value); }
  const SymbolicValues& get_symbolic_values(const Value* value) const {
    return state_.shapes.get_symbolic_values(value);
  }
  /// Whether two ranked values have equal shapes in every run.
  bool has_same_shape(const Value* a, const Value* b) const { return dims(a) == dims(b); }
  /// Whether `term` is a scalar constant or a per-channel (last axis) constant that broadcasts to x's shape.
  bool is_channel_constant(const Value* term, const Value* x) const;

  /// Emits a replacement for `original` with that node's name, without folding it.
  Value* emit_like(const Node& original, Op op, Values inputs);
  /// Emits a copy of the matched node with `x` as input 0, without folding it.
  Values emit_with_input(Value* x);

  /// Returns a constant Reshape target from x to `target` that is also valid for empty tensors, if one exists. A -1
  /// alongside other dynamic dimensions is not, so it is allowed only at axis `inferred`, where the graph already had
  /// one.
  std::optional<Integers> find_constant_reshape_target(const Value* x, const Dims& target,
                                                       std::optional<size_t> inferred = {}) const;
  /// Reshapes x to `target`. Returns null if `target` cannot be expressed in terms of x's dimensions.
  Value* reshape_as(Value* x, const Dims& target);

  /// Replaces all uses of `from` with `to`, keeping `from`'s quantization. Needed for outputs other than the first.
  void replace(Value* from, Value* to);
  /// Replaces the matched node's outputs after the first, and returns `replacements[0]`.
  Value* replace_outputs(const Values& replacements);

  /// Marks the producer of `output`, so that the pattern that emitted it does not match it again.
  void mark_rewritten(const Value* output);
  bool is_rewritten() const { return node_.id < state_.rewritten_nodes.size() && state_.rewritten_nodes[node_.id]; }

 private:
  RewriteState& state_;
  const Node& node_;
};

/// Returns the replacement for the node's first output, or null if the pattern does not match. A pattern never mutates
/// a node, so other users of the matched values are unaffected. Unused nodes that it emitted are erased.
using RewritePattern = Value* (*)(Rewriter & rewriter, const Node& node);

/// Visits each node in order and applies the first pattern that matches. Emitted nodes are visited too, and nodes that
/// become unused are erased immediately, so `get_single_user` is always exact. Only `any_rank` patterns are applied to
/// unranked nodes. The graph must contain no dead code.
void apply_patterns_greedily(RewriteState& state, std::span<const RewritePattern> any_rank,
                             std::span<const RewritePattern> ranked);

}  // namespace intarsia::passes
