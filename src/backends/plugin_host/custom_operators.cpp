#include "backends/plugin_host/custom_operators.h"

#include <algorithm>
#include <ranges>

#include "backends/plugin_host/node_list.h"
#include "base/error.h"
#include "ops/custom.h"

namespace intarsia::plugin {
namespace {

TensorType convert_inferred_type(const Library& library, const IntarsiaPluginType& inferred,
                                 const TensorType& declared) {
  const bool has_rank = inferred.rank >= 0 && inferred.rank <= INTARSIA_PLUGIN_MAX_RANK;
  const Shape shape(inferred.shape, inferred.shape + (has_rank ? inferred.rank : 0));
  if (!has_rank || static_cast<unsigned>(inferred.dtype) > INTARSIA_BOOL ||
      std::ranges::any_of(shape, [](int64_t dim) { return dim < free_dim; })) {
    fail(ErrorCode::backend, "plug-in \"{}\" inferred an invalid output type: dtype {}, rank {} and shape {}",
         library.table().id, static_cast<int>(inferred.dtype), inferred.rank, to_string(shape));
  }
  const auto dtype = static_cast<DataType>(inferred.dtype);
  return {dtype, shape, dtype == declared.dtype ? declared.quantization : nullptr};
}

Types infer_in_plugin(const Library& library, const IntarsiaPluginOperator& entry, const ops::Custom& custom,
                      const Inputs& inputs) {
  std::vector<IntarsiaPluginTensor> operands;
  operands.reserve(inputs.size());
  for (uint32_t index = 0; index < inputs.size(); ++index) {
    Operand operand{inputs.operands()[index].type};
    if (operand.type && index < 64 && (entry.shape_inputs >> index) % 2 == 1) {
      if (const auto value = inputs.value(index)) operand.data = value->data();
    }
    operands.push_back(describe_tensor(index, operand));
  }
  std::vector<IntarsiaPluginTensor> declared;
  declared.reserve(custom.declared_outputs.size());
  for (const TensorType& type : custom.declared_outputs) {
    declared.push_back(describe_tensor(inputs.size() + declared.size(), {&type}));
  }
  NodeList node;
  node.add(0, custom, std::move(operands), std::move(declared));

  std::vector<IntarsiaPluginType> inferred(custom.declared_outputs.size(), {.rank = -1});
  library.call("infer output types", entry.infer, library.backend(), node.data(), inferred.data());
  Types types;
  for (const auto& [inferred_type, declared_type] : std::views::zip(inferred, custom.declared_outputs)) {
    types.push_back(convert_inferred_type(library, inferred_type, declared_type));
  }
  return types;
}

}  // namespace

const IntarsiaPluginOperator* find_custom_operator(const Library& library, const Op& op) {
  const auto* custom = op.as<ops::Custom>();
  if (!custom) return nullptr;
  for (const auto& entry : std::span(library.table().custom_operators, library.table().custom_operator_count)) {
    if (custom->domain == entry.domain && custom->type == entry.op) return &entry;
  }
  return nullptr;
}

bool bind_custom_operators(const LibraryPtr& library, Graph& graph) {
  bool any_bound = false;
  for (Node& node : graph.nodes()) {
    for (const std::shared_ptr<Graph>& subgraph : node.op.subgraphs()) {
      any_bound |= bind_custom_operators(library, *subgraph);
    }
    const IntarsiaPluginOperator* entry = find_custom_operator(*library, node.op);
    if (entry && !node.op.as<ops::Custom>()->inference) {
      ops::Custom bound = *node.op.as<ops::Custom>();
      bound.inference = [library, entry](const ops::Custom& custom, const Inputs& inputs) {
        return infer_in_plugin(*library, *entry, custom, inputs);
      };
      graph.rewrite(node, std::move(bound), node.inputs);
      any_bound = true;
    } else if (any_bound) {
      graph.reinfer_types(node);
    }
  }
  return any_bound;
}

}  // namespace intarsia::plugin
