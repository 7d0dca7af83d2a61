#include "passes/pipeline.h"

#include <algorithm>

#include "base/error.h"
#include "base/string_join.h"
#include "ir/verifier.h"
#include "passes/canonicalize/patterns.h"
#include "passes/fusion/patterns.h"
#include "passes/layout/patterns.h"
#include "passes/legalize/patterns.h"
#include "passes/quantization/patterns.h"

namespace intarsia::passes {
namespace {

/// A pass preserves the graph's semantics whichever passes ran before it, so that any of them can be disabled.
struct Pass {
  std::string_view name;
  void (*run)(RewriteState& state);
};

/// Applies `Patterns` in one traversal, after the simplifications that all pattern passes share.
template <RewritePattern ConstantFolder, RewritePattern... Patterns>
void run_patterns(RewriteState& state) {
  static constexpr RewritePattern any_rank[] = {ConstantFolder, fold_shape_values, eliminate_identity,
                                                inline_constant_if, optimize_subgraphs};
  static constexpr RewritePattern ranked[] = {merge_consecutive_ops, move_quantized_weights, fold_weight_transpose,
                                              Patterns...};
  apply_patterns_greedily(state, any_rank, ranked);
}

void run_cse(RewriteState& state) { eliminate_common_subexpressions(state.graph); }

void run_fp16_promotion(RewriteState& state) { promote_fp16_to_fp32(state.graph); }

void run_conv3d_decomposition(RewriteState& state) {
  if (std::ranges::any_of(state.graph.nodes(), is_3d_window_op)) run_patterns<fold_constants, decompose_conv3d>(state);
}

/// Up to "fuse-qdq", constant folding must not dequantize the weights from which the integer operators are formed.
constexpr Pass pipeline[] = {
    // Canonicalize, so that CSE finds equivalent nodes and later patterns have fewer forms to match.
    {"canonicalize", run_patterns<fold_constants_except_weights, fold_reshape_target, eliminate_expand,
                                  simplify_arithmetic, convert_gather_to_slice, convert_scatter_to_concat,
                                  fold_slice_of_concat, convert_one_hot_to_gather, fix_atan2_at_origin>},
    {"promote-fp16", run_fp16_promotion},
    {"cse", run_cse},
    {"fuse-operators", run_patterns<fold_constants_except_weights, fuse_activation, fuse_layer_norm, fuse_softmax,
                                    fuse_attention, fold_into_embedding>},

    // Propagate channels last. Removing Transposes exposes more patterns and puts each bias next to its Conv or MatMul.
    {"sink-transposes", run_patterns<fold_constants_except_weights, sink_transpose, sink_transpose_through_reshape,
                                     unflatten_matmul, hoist_above_reshape, fold_bias>},
    {"cse", run_cse},
    {"fuse-after-layout", run_patterns<fold_constants_except_weights, convert_transpose_to_reshape, fuse_layer_norm,
                                       fuse_attention, hoist_above_reshape, fold_bias>},

    {"fuse-qdq", run_patterns<fold_constants_except_weights, sink_dequantize, quantize_conv_or_matmul, fuse_quantize,
                              hoist_quantize, convert_to_lut>},
    {"cse", run_cse},

    {"fold-and-legalize",
     run_patterns<fold_constants, fold_pad, hoist_above_reshape, fold_scale, fold_bias, fuse_norm_affine,
                  fuse_sum_of_squares, decompose_dynamic_weight_conv, promote_int8_to_float>},
    {"fuse-epilogue", run_patterns<fold_constants, fuse_epilogue, duplicate_dequantize>},
    {"decompose-conv3d", run_conv3d_decomposition},
};

void run_and_log_pass(const Pass& pass, RewriteState& state) {
  const size_t node_count_before = state.graph.nodes().size();
  const auto start = std::chrono::steady_clock::now();
  pass.run(state);
  (*state.options.logger)({.name = pass.name,
                           .subgraph_depth = state.options.subgraph_depth,
                           .node_count_before = node_count_before,
                           .node_count_after = state.graph.nodes().size(),
                           .duration = std::chrono::steady_clock::now() - start});
}

}  // namespace

void validate_disabled_passes(std::span<const std::string> disabled_passes) {
  for (const std::string& name : disabled_passes) {
    INTARSIA_REQUIRE(std::ranges::contains(pipeline, name, &Pass::name),
                     R"(disabled_passes: unknown pass "{}"; expected one of {})", name,
                     join_strings(get_pass_names(), ", "));
  }
}

void optimize_graph(Graph& graph, LimitTracker& limit_tracker, const PipelineOptions& options) {
  // Dead code elimination cannot be disabled, because `apply_patterns_greedily` requires it.
  eliminate_dead_code(graph);
  RewriteState state(graph, limit_tracker, options);
  for (const Pass& pass : pipeline) {
    if (std::ranges::contains(options.disabled_passes, pass.name)) continue;
    if (options.logger) {
      run_and_log_pass(pass, state);
    } else {
      pass.run(state);
    }
  }
  eliminate_dead_code(graph);
#ifndef NDEBUG
  verify(graph);
#endif
}

}  // namespace intarsia::passes

namespace intarsia {

std::vector<std::string_view> get_pass_names() {
  std::vector<std::string_view> names;
  for (const passes::Pass& pass : passes::pipeline) {
    if (!std::ranges::contains(names, pass.name)) names.push_back(pass.name);
  }
  return names;
}

std::string to_string(const PassRecord& record) {
  return std::format("{}pass {}: {} -> {} nodes, {:.3f} ms", std::string(2 * record.subgraph_depth, ' '), record.name,
                     record.node_count_before, record.node_count_after,
                     std::chrono::duration<double, std::milli>(record.duration).count());
}

}  // namespace intarsia
