#include <algorithm>

#include "base/error.h"
#include "ops/control_flow/control_flow.h"
#include "passes/canonicalize/patterns.h"
#include "passes/pipeline.h"

namespace intarsia::passes {
namespace {

/// Clones the nodes of `source` into `target`, before `before` or at the end, with `arguments` as inputs. Returns the
/// cloned outputs.
Values clone_graph_into(Graph& target, const Node* before, const Graph& source, const Values& arguments) {
  Values copies(source.value_count());
  for (size_t i = 0; i < arguments.size(); ++i) copies[source.inputs()[i].value->id] = arguments[i];
  const auto map_value = [&](const Value* value) -> Value* {
    if (!value) return nullptr;
    if (!copies[value->id]) copies[value->id] = target.add_constant(value->constant, value->name);
    return copies[value->id];
  };
  for (const Node& node : source.nodes()) {
    Values inputs;
    for (const Value* input : node.inputs) inputs.push_back(map_value(input));
    const Node& copy = target.add_node(node.op, std::move(inputs), node.name, before);
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      copy.outputs[i]->name = node.outputs[i]->name;
      copies[node.outputs[i]->id] = copy.outputs[i];
    }
  }
  Values outputs;
  for (const IoInfo& output : source.outputs()) outputs.push_back(map_value(output.value));
  return outputs;
}

/// Returns an optimized copy of `source` whose last inputs are bound to `bound_values`. Constant ones are inlined and
/// removed from its inputs.
std::shared_ptr<Graph> specialize_subgraph(const Graph& source, std::span<Value* const> bound_values,
                                           const RewriteState& parent) {
  auto graph = std::make_shared<Graph>();
  Values arguments;
  for (const IoInfo& input : source.inputs()) {
    const size_t remaining = source.inputs().size() - arguments.size();
    const Value* bound_value =
        remaining <= bound_values.size() ? bound_values[bound_values.size() - remaining] : nullptr;
    const TensorType& type = bound_value && bound_value->type.has_rank ? bound_value->type : input.value->type;
    arguments.push_back(bound_value && bound_value->constant
                            ? graph->add_constant(bound_value->constant, bound_value->name)
                            : graph->add_input(input.name, type));
  }
  const Values outputs = clone_graph_into(*graph, nullptr, source, arguments);
  for (size_t i = 0; i < outputs.size(); ++i) graph->add_output(source.outputs()[i].name, outputs[i]);
  PipelineOptions options = parent.options;
  ++options.subgraph_depth;
  optimize_graph(*graph, parent.limit_tracker, options);
  return graph;
}

}  // namespace

Value* inline_constant_if(Rewriter& r, const Node& node) {
  const auto* branches = node.op.as<ops::If>();
  if (!branches || !node.inputs[0]->constant) return nullptr;
  const Graph& branch = node.inputs[0]->constant->ref().get_int64(0) ? *branches->then_branch : *branches->else_branch;
  return r.replace_outputs(clone_graph_into(r.graph(), &node, branch, {node.inputs.begin() + 1, node.inputs.end()}));
}

Value* optimize_subgraphs(Rewriter& r, const Node& node) {
  const auto* branches = node.op.as<ops::If>();
  const auto* loop = node.op.as<ops::Loop>();
  if ((!branches && !loop) || r.is_rewritten()) return nullptr;
  const std::span<Value* const> bound_values = std::span(node.inputs).subspan(loop ? 2 + loop->carried_count : 1);
  Values inputs(node.inputs.begin(), node.inputs.end() - std::ssize(bound_values));
  std::ranges::copy_if(bound_values, std::back_inserter(inputs), [](const Value* value) { return !value->constant; });
  try {
    const Op op = loop ? Op(ops::Loop{specialize_subgraph(*loop->body, bound_values, r.state()), loop->carried_count})
                       : Op(ops::If{specialize_subgraph(*branches->then_branch, bound_values, r.state()),
                                    specialize_subgraph(*branches->else_branch, bound_values, r.state())});
    const Values outputs = r.emit_unfolded(op, std::move(inputs));
    r.mark_rewritten(outputs[0]);
    return r.replace_outputs(outputs);
  } catch (const Error& error) {
    // A subgraph that is invalid for these inputs is an error only if a run executes it.
    if (error.code() != ErrorCode::invalid_argument) throw;
    r.mark_rewritten(node.outputs[0]);
    return nullptr;
  }
}

}  // namespace intarsia::passes
