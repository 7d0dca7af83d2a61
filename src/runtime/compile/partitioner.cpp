#include "runtime/compile/partitioner.h"

#include <algorithm>
#include <unordered_map>

#include "base/error.h"
#include "ops/custom.h"
#include "runtime/compile/constant_finalization.h"
#include "runtime/compile/liveness.h"
#include "runtime/compile/stage.h"
#include "runtime/quoted_list.h"

namespace intarsia::runtime {
namespace {

bool needs_backend(const AssignedNode& assigned) {
  return assigned.subgraphs.empty() && !assigned.node->op.has_dynamic_shape() && !assigned.partition;
}

void mark_shape_computations(PartitionedGraph& partitioned) {
  std::vector<bool> is_shape_value(partitioned.graph->value_count());
  const auto is_known = [&](const Value* value) { return !value || value->constant || is_shape_value[value->id]; };
  for (AssignedNode& assigned : partitioned.nodes) {
    const Op& op = assigned.node->op;
    assigned.is_shape_computation = op.reads_types_only() || (op.can_evaluate() && !op.is_random() &&
                                                              std::ranges::all_of(assigned.node->inputs, is_known));
    for (const Value* output : assigned.node->outputs) is_shape_value[output->id] = assigned.is_shape_computation;
  }
}

class Partitioner {
 public:
  Partitioner(const Environment& environment, std::span<const BackendId> preferences, const PrepareOptions& options)
      : environment_(environment), preferences_(preferences), options_(options) {}

  std::shared_ptr<const PartitionedGraph> partition_graph(Graph& graph) {
    if (const auto found = partitioned_graphs_.find(&graph); found != partitioned_graphs_.end()) return found->second;
    auto partitioned = std::make_shared<PartitionedGraph>();
    partitioned->graph = &graph;
    for (const Node& node : graph.nodes()) {
      partitioned->nodes.push_back({.node = &node});
      for (const auto& subgraph : node.op.subgraphs()) {
        partitioned->nodes.back().subgraphs.push_back(partition_graph(*subgraph));
      }
    }
    partitioned->live_end = compute_live_ends(graph);
    mark_shape_computations(*partitioned);
    for (const BackendId backend : preferences_) assign_nodes(*partitioned, backend);
    for (const AssignedNode& assigned : partitioned->nodes) {
      if (needs_backend(assigned)) record_unsupported_node(assigned);
    }
    finalize_constants(graph, *partitioned, options_.weight_cache);
    partitioned->entry = make_entry_point(*partitioned);
    return partitioned_graphs_[&graph] = std::move(partitioned);
  }

  void require_all_assigned() const {
    if (unsupported_nodes_.empty()) return;
    std::string list;
    for (const auto& [op, nodes] : unsupported_nodes_) {
      list += std::format("\n  {}, in {} {}", op, nodes.size() == 1 ? "node" : "nodes", format_quoted_list(nodes));
    }
    fail(ErrorCode::unsupported,
         "the model has operators that no backend supports; export it without them, or load a plug-in that implements "
         "them:{}",
         list);
  }

 private:
  /// Each maximal sequence of nodes that `backend` supports becomes a partition. Shape computations do not split it.
  void assign_nodes(PartitionedGraph& partitioned, BackendId backend) const {
    const InstalledBackend& installed = environment_.backends()[backend];
    std::vector<AssignedNode*> group;
    for (AssignedNode& assigned : partitioned.nodes) {
      if (needs_backend(assigned)) {
        std::optional<std::string> reason = installed.backend->get_unsupported_reason(*assigned.node);
        if (!reason) {
          group.push_back(&assigned);
          continue;
        }
        assigned.refusals.push_back({.description = {std::string(installed.id()), std::move(*reason)}});
      }
      if (!assigned.is_shape_computation) prepare_partition(partitioned, backend, std::exchange(group, {}));
    }
    prepare_partition(partitioned, backend, group);
  }

  void prepare_partition(PartitionedGraph& partitioned, BackendId backend,
                         const std::vector<AssignedNode*>& group) const {
    if (group.empty()) return;
    const InstalledBackend& installed = environment_.backends()[backend];
    std::vector<const Node*> nodes(group.size());
    std::ranges::transform(group, nodes.begin(), &AssignedNode::node);
    try {
      partitioned.partitions.push_back(installed.backend->prepare(nodes, options_));
    } catch (const Error& error) {
      if (error.code() == ErrorCode::io) throw;
      // Falling back does not help when the host is out of memory. When a device is, the fallback backend alone is not
      // an acceptable substitute.
      const bool has_successor = preferences_.size() > 1 && backend != preferences_[preferences_.size() - 2];
      if (error.code() == ErrorCode::resource_exhausted && (installed.uses_host_memory() || !has_successor)) throw;
      const Refusal description{std::string(installed.id()), std::format("preparing failed: {}", error.what())};
      for (AssignedNode* assigned : group) {
        assigned->refusals.push_back({.description = description, .is_prepare_failure = true});
      }
      return;
    }
    for (AssignedNode* assigned : group) {
      assigned->backend = backend;
      assigned->partition = partitioned.partitions.back().get();
    }
  }

  void record_unsupported_node(const AssignedNode& assigned) {
    const Node& node = *assigned.node;
    std::string op(node.op.name());
    if (const auto* custom = node.op.as<ops::Custom>(); custom && !custom->domain.empty()) {
      op += std::format(" (domain {})", custom->domain);
    }
    for (const auto& [description, is_prepare_failure] : assigned.refusals) {
      if (is_prepare_failure) op += std::format(" ({}: {})", description.backend, description.reason);
    }
    unsupported_nodes_[op].push_back(node.name.empty() && !node.outputs.empty() ? node.outputs[0]->name : node.name);
  }

  const Environment& environment_;
  std::span<const BackendId> preferences_;
  const PrepareOptions& options_;
  std::unordered_map<const Graph*, std::shared_ptr<const PartitionedGraph>>
      partitioned_graphs_;  // Nodes may share a subgraph.
  std::map<std::string, std::vector<std::string>> unsupported_nodes_;
};

}  // namespace

std::shared_ptr<const PartitionedGraph> partition_graph(Graph& graph, const Environment& environment,
                                                        std::span<const BackendId> preferences,
                                                        const PrepareOptions& options) {
  Partitioner partitioner(environment, preferences, options);
  auto partitioned = partitioner.partition_graph(graph);
  partitioner.require_all_assigned();
  return partitioned;
}

}  // namespace intarsia::runtime
