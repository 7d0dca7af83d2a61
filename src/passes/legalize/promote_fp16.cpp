#include <algorithm>
#include <unordered_map>

#include "ops/elementwise/cast.h"
#include "ops/indexing/gather.h"
#include "passes/canonicalize/patterns.h"
#include "passes/legalize/patterns.h"

namespace intarsia::passes {
namespace {

bool is_16_bit_float(const Value* value) {
  return value && (value->type.dtype == DataType::float16 || value->type.dtype == DataType::bfloat16);
}

/// Subgraphs and custom operators declare their types, and an embedding table is cheaper to convert per gathered row.
bool is_excluded_from_promotion(const Node& node) {
  return !node.op.can_evaluate() || node.op.as<ops::BitCast>() ||
         (node.op.as<ops::Gather>() && node.inputs[0]->constant);
}

}  // namespace

void promote_fp16_to_fp32(Graph& graph) {
  std::unordered_map<const Value*, Value*> promoted;
  for (const Node& node : graph.nodes()) {
    if (std::ranges::none_of(node.inputs, is_16_bit_float) || is_excluded_from_promotion(node)) continue;
    const bool is_cast_to_fp32 = node.op.as<ops::Cast>() && node.outputs[0]->type.dtype == DataType::float32;
    if (is_cast_to_fp32 && !promoted.contains(node.inputs[0])) continue;
    const auto cast = [&](Value* x, DataType to) { return graph.add(ops::Cast{to}, {x}, node.name, &node); };
    Values inputs = node.inputs;
    for (Value*& input : inputs) {
      if (!is_16_bit_float(input)) continue;
      Value*& fp32_value = promoted[input];
      if (!fp32_value) fp32_value = cast(input, DataType::float32);
      input = fp32_value;
    }
    const Values results = graph.add_node(node.op, std::move(inputs), node.name, &node).outputs;
    for (size_t i = 0; i < results.size(); ++i) {
      Value* result = results[i];
      if (result->type.dtype != node.outputs[i]->type.dtype) {
        result = cast(result, node.outputs[i]->type.dtype);
        promoted[result] = results[i];
      }
      graph.replace_uses(node.outputs[i], result);
    }
  }
  if (!promoted.empty()) eliminate_dead_code(graph);
}

}  // namespace intarsia::passes
