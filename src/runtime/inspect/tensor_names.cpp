#include "runtime/inspect/tensor_names.h"

#include <algorithm>
#include <memory_resource>
#include <unordered_set>

#include "base/error.h"

namespace intarsia::runtime {
namespace {

class NameUniquifier {
 public:
  explicit NameUniquifier(size_t value_count)
      : used_names_(value_count, &memory_), named_values_(value_count, &memory_) {}

  void name_inputs_and_outputs(const Graph& graph) {
    for (const auto* io_infos : {&graph.inputs(), &graph.outputs()}) {
      for (const IoInfo& io_info : *io_infos) {
        if (used_names_.insert(io_info.name).second && named_values_.insert(io_info.value).second) {
          io_info.value->name = io_info.name;
        }
      }
    }
  }

  void name_remaining_values(Graph& graph) {
    for (Value& value : graph.values()) {
      if ((value.is_used() || value.producer) && named_values_.insert(&value).second) assign_unique_name(value);
    }
    for (const Node& node : graph.nodes()) {
      for (const auto& subgraph : node.op.subgraphs()) name_remaining_values(*subgraph);
    }
  }

 private:
  void assign_unique_name(Value& value) {
    std::string base_name = value.name;
    if (base_name.empty()) base_name = value.producer ? value.producer->op.name() : "tensor";
    while (value.name.empty() || !used_names_.insert(value.name).second) {
      value.name = std::format("{}#{}", base_name, ++suffix_count_);
    }
  }

  std::pmr::monotonic_buffer_resource memory_;
  std::pmr::unordered_set<std::string_view> used_names_;  // Input and output names, and finalized value names.
  std::pmr::unordered_set<const Value*> named_values_;
  size_t suffix_count_ = 0;
};

}  // namespace

void add_named_outputs(Graph& graph, std::span<const std::string> names) {
  for (const std::string& name : names) {
    if (std::ranges::contains(graph.outputs(), name, &IoInfo::name)) continue;
    const auto found = std::ranges::find_if(graph.values(), [&](const Value& value) {
      return value.name == name && (value.producer || value.constant || value.is_used());
    });
    INTARSIA_REQUIRE(!name.empty() && found != graph.values().end(),
                     "extra output \"{}\": the model's main graph has no tensor of that name", name);
    graph.add_output(name, &*found);
  }
}

void make_names_unique(Graph& graph) {
  NameUniquifier uniquifier(graph.value_count());
  uniquifier.name_inputs_and_outputs(graph);
  uniquifier.name_remaining_values(graph);
}

void add_all_node_outputs(Graph& graph) {
  std::unordered_set<std::string> output_names;
  for (const IoInfo& output : graph.outputs()) output_names.insert(output.name);
  for (const Node& node : graph.nodes()) {
    for (Value* output : node.outputs) {
      if (!output_names.contains(output->name)) graph.add_output(output->name, output);
    }
  }
}

}  // namespace intarsia::runtime
