#include "ops/control_flow/control_flow.h"

#include <algorithm>
#include "base/error.h"
#include "ops/support/operand_checks.h"

namespace intarsia::ops {
namespace {

void require_control_scalar(const Inputs& inputs, size_t index, std::string_view role) {
  const TensorType& type = inputs.type(index);
  INTARSIA_REQUIRE(!is_floating(type.dtype) && (!type.is_static() || type.element_count() == 1),
                   "the {} must be a single integer or bool, got {}", role, to_string(type));
}

/// Checks node inputs [first, end) against subgraph inputs [first_subgraph_input, end).
void require_arguments(const Inputs& inputs, size_t first, const Graph& graph, size_t first_subgraph_input) {
  INTARSIA_REQUIRE(inputs.size() >= first && graph.inputs().size() + first == inputs.size() + first_subgraph_input,
                   "subgraph input count {} does not match node input count {}", graph.inputs().size(), inputs.size());
  for (size_t i = first; i < inputs.size(); ++i) {
    const TensorType& expected = graph.inputs()[i - first + first_subgraph_input].value->type;
    INTARSIA_REQUIRE(expected.dtype == inputs.dtype(i), "input {} is {}, but the subgraph expects {}", i,
                     to_string(inputs.type(i)), to_string(expected));
  }
}

}  // namespace

TensorType join_types(const TensorType& a, const TensorType& b) {
  INTARSIA_REQUIRE(a.dtype == b.dtype, "element types differ between control-flow paths: {} and {}", to_string(a),
                   to_string(b));
  TensorType joined = a;
  if (!a.has_rank || !b.has_rank || a.rank() != b.rank()) {
    joined.shape.clear();
    joined.has_rank = false;
  }
  for (size_t axis = 0; axis < joined.shape.size(); ++axis) {
    if (a.shape[axis] != b.shape[axis]) joined.shape[axis] = free_dim;
  }
  return joined;
}

Types If::infer(const Inputs& inputs) const {
  require_control_scalar(inputs, 0, "condition");
  require_arguments(inputs, 1, *then_branch, 0);
  require_arguments(inputs, 1, *else_branch, 0);
  const std::vector<IoInfo>& then_outputs = then_branch->outputs();
  const std::vector<IoInfo>& else_outputs = else_branch->outputs();
  INTARSIA_REQUIRE(then_outputs.size() == else_outputs.size(), "then_branch has {} outputs, but else_branch has {}",
                   then_outputs.size(), else_outputs.size());
  Types types;
  for (size_t i = 0; i < then_outputs.size(); ++i) {
    types.push_back(join_types(then_outputs[i].value->type, else_outputs[i].value->type));
  }
  return types;
}

Types Loop::infer(const Inputs& inputs) const {
  if (inputs.has(0)) require_control_scalar(inputs, 0, "trip count");
  if (inputs.has(1)) require_control_scalar(inputs, 1, "condition");
  require_arguments(inputs, 2, *body, 2);
  const std::vector<IoInfo>& results = body->outputs();
  INTARSIA_REQUIRE(carried_count <= inputs.size() - 2 && carried_count < results.size(),
                   "loop body with {} inputs and {} outputs cannot have {} loop-carried tensors", inputs.size(),
                   results.size(), carried_count);
  for (size_t i = 0; i < 2; ++i) {
    INTARSIA_REQUIRE(!is_floating(body->inputs()[i].value->type.dtype), "loop body input {} must not be floating-point",
                     i);
  }
  Types types;
  for (size_t i = 0; i < carried_count; ++i)
    types.push_back(join_types(inputs.type(2 + i), results[1 + i].value->type));
  for (size_t i = 1 + carried_count; i < results.size(); ++i) {
    const TensorType& scan_element = results[i].value->type;
    TensorType& scan = types.emplace_back(
        make_rearranged_type_with_rank(scan_element, scan_element.has_rank ? scan_element.rank() + 1 : free_dim));
    if (scan.has_rank) std::ranges::copy(scan_element.shape, scan.shape.begin() + 1);
  }
  return types;
}

}  // namespace intarsia::ops
