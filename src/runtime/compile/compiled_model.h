#pragma once

#include <unordered_map>

#include "runtime/compile/program_cache.h"

namespace intarsia::runtime {

/// Returns `options.backends` in order of preference, followed by the fallback backend if it is not listed.
std::vector<BackendId> get_preferred_backends(const Environment& environment, const LoadOptions& options);

/// The request-independent part of a model: its graph, the backends' packed weights and the stage cache.
class CompiledModel {
 public:
  /// `graph` must already be optimized. `weight_cache` may be null.
  CompiledModel(std::shared_ptr<const Environment> environment, Graph graph, const LoadOptions& options,
                PackedWeightCache* weight_cache);

  const Environment& environment() const { return *environment_; }
  const Graph& graph() const { return graph_; }
  const PartitionedGraph& root() const { return *root_; }
  const std::vector<TensorInfo>& inputs() const { return inputs_; }
  const std::vector<TensorInfo>& outputs() const { return outputs_; }
  const std::vector<TensorPtr>& initial_states() const { return initial_states_; }

  /// Every node, paired with the index of its parent control-flow node, or -1. A node's index is its public id.
  const std::vector<std::pair<const AssignedNode*, int64_t>>& nodes() const { return nodes_; }
  uint32_t get_node_id(const Node* node) const { return node_ids_.at(node); }
  /// The backends with at least one assigned node.
  const std::vector<BackendId>& used_backends() const { return used_backends_; }

  const std::vector<MemoryDomain>& domains() const { return domains_; }
  uint32_t get_domain(BackendId backend) const { return backend_domains_[backend]; }
  /// Returns the factory of `buffer`, which must not be an imported buffer.
  const TensorHandleFactory& get_factory(const Buffer& buffer) const;
  /// Allocates host memory for tensor slots.
  const TensorHandleFactory& slot_factory() const { return *slot_factory_; }

  bool has_memory_limit() const { return memory_limit_.has_value(); }
  const Limits& limits() const { return limits_; }
  bool allows_bands() const { return allows_bands_; }

  /// Returns the cached stage, or builds it on a cache miss.
  std::shared_ptr<const Stage> get_stage(const std::shared_ptr<const ResumePoint>& start, const StageKey& key) const;
  /// Validates `shapes` and returns the entry stage. Inputs with a static declared shape may be omitted.
  std::shared_ptr<const Stage> get_first_stage(std::span<const InputShape> shapes) const;

  /// Returns an import id that is unique across all working memories of this model.
  uint64_t create_import_id() const { return ++import_count_; }

 private:
  void assign_memory_domains(std::span<const BackendId> preferences, const LoadOptions& options);
  void assign_node_ids(const PartitionedGraph& graph, int64_t parent);
  std::shared_ptr<const Stage> build_stage(const std::shared_ptr<const ResumePoint>& start, const StageKey& key) const;

  std::shared_ptr<const Environment> environment_;
  Graph graph_;
  std::optional<size_t> memory_limit_;
  bool allows_bands_;
  Limits limits_;
  std::shared_ptr<const PartitionedGraph> root_;
  std::vector<TensorInfo> inputs_;
  std::vector<TensorInfo> outputs_;
  std::vector<TensorPtr> initial_states_;
  std::vector<std::pair<const AssignedNode*, int64_t>> nodes_;
  std::unordered_map<const Node*, uint32_t> node_ids_;
  std::vector<BackendId> used_backends_;
  std::vector<MemoryDomain> domains_;
  std::vector<uint32_t> backend_domains_;
  FactoryPtr slot_factory_;
  mutable ProgramCache program_cache_;
  mutable std::atomic<uint64_t> import_count_ = 0;
};

}  // namespace intarsia::runtime
