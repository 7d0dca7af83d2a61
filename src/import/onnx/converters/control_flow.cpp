#include "ops/control_flow/control_flow.h"

#include <algorithm>

#include "base/function_ref.h"
#include "import/onnx/converter_registry.h"
#include "import/onnx/graph_scope.h"
#include "ops/support/operand_checks.h"

namespace intarsia::onnx {
namespace {

using ops::OpBuilder;

Values concat_values(Values first, const Values& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Values slice_values(const Values& values, size_t begin, size_t end) {
  return {values.begin() + begin, values.begin() + end};
}

/// Returns the outer values that become subgraph arguments. Constants are shared instead, to allow prepacking.
Values filter_subgraph_arguments(Values outer) {
  std::erase_if(outer, [](const Value* value) { return !value || value->constant; });
  return outer;
}

/// How much of its arguments' types a subgraph is specialized for.
enum class TypePrecision { shapes, ranks, element_types };

/// Maps `outer` values into `subgraph`, adding an input for each value that `filter_subgraph_arguments` keeps.
Values capture_values(Graph& subgraph, const Values& outer, TypePrecision precision = TypePrecision::shapes) {
  Values inner;
  for (const Value* value : outer) {
    if (!value || value->constant) {
      inner.push_back(value ? subgraph.add_constant(value->constant, value->name) : nullptr);
      continue;
    }
    const bool ranked = value->type.has_rank && precision != TypePrecision::element_types;
    const TensorType relaxed_type =
        ops::make_rearranged_type_with_rank(value->type, ranked ? value->type.rank() : free_dim);
    inner.push_back(subgraph.add_input(value->name, precision == TypePrecision::shapes ? value->type : relaxed_type));
  }
  return inner;
}

void add_subgraph_outputs(Graph& subgraph, const Values& results) {
  for (Value* result : results) subgraph.add_output(result->name, result);
}

/// An If often guards nodes that are invalid for the current shapes, such as a Squeeze of a dimension that may not be
/// 1. Such a branch is retried with less precise input types, so that it fails only if it is taken.
std::shared_ptr<Graph> convert_branch(GraphScope& scope, const GraphProto& branch, const Values& outer,
                                      const std::vector<size_t>& capture_indices,
                                      TypePrecision precision = TypePrecision::shapes) {
  try {
    auto graph = std::make_shared<Graph>();
    const Values inner = capture_values(*graph, outer, precision);
    Values captured;
    for (const size_t index : capture_indices) captured.push_back(inner[index]);
    add_subgraph_outputs(*graph, scope.instantiate(branch, *graph, {}, captured));
    return graph;
  } catch (const Error& error) {
    if (error.code() != ErrorCode::invalid_argument || precision == TypePrecision::element_types) throw;
  }
  return convert_branch(scope, branch, outer, capture_indices,
                        precision == TypePrecision::shapes ? TypePrecision::ranks : TypePrecision::element_types);
}

/// Appends the `values` that are not yet in `all`, and returns the index of each value in `all`.
std::vector<size_t> append_unique(Values& all, const Values& values) {
  std::vector<size_t> capture_indices;
  for (Value* value : values) {
    capture_indices.push_back(std::ranges::find(all, value) - all.begin());
    if (capture_indices.back() == all.size()) all.push_back(value);
  }
  return capture_indices;
}

Values convert_if(NodeContext& node) {
  Value* condition = node.input(0);
  const GraphProto& then_branch = node.get_subgraph("then_branch");
  const GraphProto& else_branch = node.get_subgraph("else_branch");
  GraphScope& scope = *node.call().scope;
  if (condition->constant && condition->type.element_count() == 1) {
    const GraphProto& taken = condition->constant->ref().get_int64(0) != 0 ? then_branch : else_branch;
    return scope.instantiate(taken, node.graph(), {}, scope.get_captured_values(taken));
  }
  Values outer;
  const auto then_indices = append_unique(outer, scope.get_captured_values(then_branch));
  const auto else_indices = append_unique(outer, scope.get_captured_values(else_branch));
  return node.emit_unfolded(ops::If{convert_branch(scope, then_branch, outer, then_indices),
                                    convert_branch(scope, else_branch, outer, else_indices)},
                            concat_values({condition}, filter_subgraph_arguments(outer)));
}

Value* reshape_to_scalar(OpBuilder& builder, Value* value) {
  return !value || (value->type.has_rank && value->type.rank() == 0) ? value : builder.reshape(value, {});
}

/// Emits a loop body from `inputs` (iteration, condition, carried...) and the `outer` values, and returns its outputs.
using BuildBodyFn = FunctionRef<Values(OpBuilder& body, const Values& inputs, const Values& outer)>;

/// A loop-carried tensor's shape may change between iterations, regardless of its declared type. The body is converted
/// for the initial types, then again with the changed dimensions made dynamic, until a fixed point is reached.
Values emit_loop(OpBuilder& builder, Value* trip_count, Value* condition, const Values& carried, const Values& outer,
                 BuildBodyFn build) {
  Types types;
  for (const Value* initial : carried) types.push_back(initial->type);
  std::shared_ptr<Graph> body;
  for (bool converged = false; !converged;) {
    body = std::make_shared<Graph>();
    OpBuilder body_builder(*body);
    Values inputs = {body->add_input("iteration", {DataType::int64}),
                     body->add_input("condition", {DataType::boolean})};
    for (size_t i = 0; i < carried.size(); ++i) inputs.push_back(body->add_input(carried[i]->name, types[i]));
    Values results = build(body_builder, inputs, capture_values(*body, outer));
    INTARSIA_REQUIRE(results.size() > carried.size(),
                     "the body has {} outputs; expected a condition and {} loop-carried outputs", results.size(),
                     carried.size());
    results[0] = reshape_to_scalar(body_builder, results[0]);
    add_subgraph_outputs(*body, results);

    converged = true;
    for (size_t i = 0; i < carried.size(); ++i) {
      const TensorType joined_type = ops::join_types(types[i], results[1 + i]->type);
      converged = converged && joined_type == types[i];
      types[i] = joined_type;
    }
  }
  const Values loop_controls = {reshape_to_scalar(builder, trip_count), reshape_to_scalar(builder, condition)};
  return builder.emit_unfolded(ops::Loop{body, carried.size()},
                               concat_values(concat_values(loop_controls, carried), filter_subgraph_arguments(outer)));
}

Values convert_loop(NodeContext& node) {
  const GraphProto& proto = node.get_subgraph("body");
  GraphScope& scope = *node.call().scope;
  const auto build = [&](OpBuilder& body, Values inputs, const Values& captured) {
    // Some exporters declare and use the iteration and the condition as one-element vectors.
    for (size_t i = 0; i < std::min<size_t>(2, proto.inputs.size()); ++i) {
      if (proto.inputs[i].shape && proto.inputs[i].shape->size() == 1) inputs[i] = body.unsqueeze(inputs[i], {0});
    }
    return scope.instantiate(proto, body.graph(), inputs, captured);
  };
  return emit_loop(node, node.optional_input(0), node.optional_input(1), node.get_required_inputs(2),
                   scope.get_captured_values(proto), build);
}

/// Emits a loop over the slices of `sequences` along axis 0. `build` receives (states..., slices...).
Values emit_scan(OpBuilder& builder, const Values& states, const Values& sequences, const Values& outer,
                 BuildBodyFn build) {
  for (const Value* sequence : sequences) {
    const Shape& first = sequences[0]->type.shape;
    const Shape& shape = sequence->type.shape;
    INTARSIA_REQUIRE(first.empty() || shape.empty() || are_dims_compatible(first[0], shape[0]),
                     "scan inputs must have equal lengths, got {} and {}", first[0], shape[0]);
  }
  const auto build_step = [&](OpBuilder& body, const Values& inputs, const Values& captured) {
    Values step_inputs = slice_values(inputs, 2, inputs.size());
    for (size_t i = 0; i < sequences.size(); ++i) step_inputs.push_back(body.gather(captured[i], inputs[0]));
    return concat_values({inputs[1]},
                         build(body, step_inputs, slice_values(captured, sequences.size(), captured.size())));
  };
  return emit_loop(builder, builder.dim_size(sequences[0], 0), nullptr, states, concat_values(sequences, outer),
                   build_step);
}

/// Returns element `index` of the per-tensor list attribute `name`, or 0 if the attribute is absent.
int64_t get_scan_attribute(const NodeContext& node, std::string_view name, size_t index) {
  const Integers values = node.get_ints(name);
  INTARSIA_REQUIRE(values.empty() || index < values.size(), "attribute {} has {} elements, expected at least {}", name,
                   values.size(), index + 1);
  return values.empty() ? 0 : values[index];
}

Values convert_scan(NodeContext& node) {
  const GraphProto& proto = node.get_subgraph("body");
  GraphScope& scope = *node.call().scope;
  // In opset 8, every tensor has a leading batch axis and input 0 is sequence_lens.
  const bool batched = node.opset() < 9;
  if (batched && node.optional_input(0)) fail(ErrorCode::unsupported, "input 'sequence_lens' is not supported");
  const Values operands = node.get_required_inputs(batched ? 1 : 0);
  const int64_t scan_input_count = node.get_int("num_scan_inputs");
  INTARSIA_REQUIRE(scan_input_count > 0 && scan_input_count <= std::ssize(operands),
                   "num_scan_inputs={} is out of range [1, {}]", scan_input_count, operands.size());
  const size_t state_count = operands.size() - scan_input_count;

  const auto build_body = [&](OpBuilder& body, const Values& inputs, const Values& captured) {
    return scope.instantiate(proto, body.graph(), inputs, captured);
  };
  const auto emit_unbatched_scan = [&](OpBuilder& builder, const Values& inputs, const Values& captured) {
    Values sequences = slice_values(inputs, state_count, inputs.size());
    for (size_t i = 0; Value*& sequence : sequences) {
      sequence = builder.move_axis(sequence, get_scan_attribute(node, "scan_input_axes", i), 0);
      if (get_scan_attribute(node, batched ? "directions" : "scan_input_directions", i++))
        sequence = builder.reverse(sequence, 0);
    }
    Values results = emit_scan(builder, slice_values(inputs, 0, state_count), sequences, captured, build_body);
    for (size_t i = 0; state_count + i < results.size(); ++i) {
      Value*& stacked = results[state_count + i];
      if (get_scan_attribute(node, "scan_output_directions", i)) stacked = builder.reverse(stacked, 0);
      stacked = builder.move_axis(stacked, 0, get_scan_attribute(node, "scan_output_axes", i));
    }
    return results;
  };
  const Values captured = scope.get_captured_values(proto);
  return batched ? emit_scan(node, {}, operands, captured, emit_unbatched_scan)
                 : emit_unbatched_scan(node, operands, captured);
}

}  // namespace

OpConverters get_control_flow_converters() {
  static constexpr OpConverter converters[] = {
      {"If", convert_if},
      {"Loop", convert_loop},
      {"Scan", convert_scan, "No `sequence_lens` input (opset 8)"},
  };
  return converters;
}

}  // namespace intarsia::onnx
