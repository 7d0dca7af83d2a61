#include <algorithm>

#include "passes/layout/patterns.h"
#include "passes/layout/transpose_lookahead.h"

// A reshape maps groups of consecutive input axes to groups of consecutive output axes. The groups are independent, so
// they are reshaped in their order before the Transpose, and then transposed to the target order. A channel shuffle of
// a channels-last tensor therefore stays on its last axis.
namespace intarsia::passes {
namespace {

struct AxisGroup {
  Integers from;  ///< Axes of the Transpose's source.
  Integers to;    ///< Axes of the reshape's result.
};

/// Returns the minimal groups, skipping input axes of size 1. An output axis of size 1 joins the next axis's group.
std::vector<AxisGroup> compute_axis_groups(const Dims& input, const Integers& permutation, const Dims& output) {
  std::vector<AxisGroup> groups;
  Dim input_size;
  Dim output_size;
  size_t out = 0;
  for (size_t in = 0; in < input.size(); ++in) {
    if (input[in].is(1)) continue;
    if (input_size == output_size) groups.emplace_back();
    groups.back().from.push_back(permutation[in]);
    input_size = input_size * input[in];
    while (out < output.size() && input_size != output_size && !divide_exact(output_size, input_size)) {
      groups.back().to.push_back(static_cast<int64_t>(out));
      output_size = output_size * output[out++];
    }
  }
  for (; out < output.size() && !groups.empty(); ++out) groups.back().to.push_back(static_cast<int64_t>(out));
  return groups;
}

}  // namespace

Value* sink_transpose_through_reshape(Rewriter& r, const Node& node) {
  if (!is_reshape(&node) || !match_producer<ops::Transpose>(node.inputs[0])) return nullptr;
  Value* source = get_producer_input(node.inputs[0]);
  const Integers permutation = get_permutation(*node.inputs[0]->producer);
  const Dims& input = r.dims(node.inputs[0]);
  const Dims& output = r.dims(node.outputs[0]);
  if (multiply_dims(input) != multiply_dims(output) || multiply_dims(input).is(0)) return nullptr;

  std::vector<AxisGroup> groups = compute_axis_groups(input, permutation, output);
  if (groups.empty()) return r.reshape_as(source, output);
  // Keep a batch axis of size 1 first.
  Integers result_order;
  if (output[0].is(1)) {
    result_order.push_back(0);
    groups[0].to.erase(groups[0].to.begin());
  }
  const auto first_axis = [](const AxisGroup& group) { return std::ranges::min(group.from); };
  const bool were_in_order = std::ranges::is_sorted(groups, {}, first_axis);
  std::ranges::sort(groups, {}, first_axis);

  Integers source_order;
  for (const AxisGroup& group : groups) {
    source_order.insert(source_order.end(), group.from.begin(), group.from.end());
    result_order.insert(result_order.end(), group.to.begin(), group.to.end());
  }
  if (!std::ranges::is_sorted(source_order)) {
    // A copy is needed either way, so splitting the Transpose is profitable only if the second part can cancel.
    if (were_in_order || !has_downstream_transpose(node)) return nullptr;
    for (int64_t axis = 0; axis < source->type.rank(); ++axis) {
      if (r.dims(source)[axis].is(1)) source_order.insert(source_order.begin() + axis, axis);
    }
    source = r.transpose(source, source_order);
  }
  Dims target;
  for (const int64_t axis : result_order) target.push_back(output[axis]);
  // An earlier reshape may have merged dynamic dimensions that are available separately only before it.
  Value* reshaped = r.reshape_as(skip_reshapes(source), target);
  if (!reshaped) reshaped = r.reshape_as(source, target);
  return reshaped ? r.transpose(reshaped, invert_permutation(result_order)) : nullptr;
}

}  // namespace intarsia::passes
