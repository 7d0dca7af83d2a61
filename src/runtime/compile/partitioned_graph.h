#pragma once

#include "runtime/environment.h"

namespace intarsia::runtime {

struct ResumePoint;
struct PartitionedGraph;

struct NodeRefusal {
  Refusal description;
  bool is_prepare_failure = false;  ///< The backend supports the node, but `Backend::prepare` threw.
};

struct AssignedNode {
  const Node* node = nullptr;
  BackendId backend = no_backend;  ///< `no_backend` for control flow and data-dependent shapes.
  const Partition* partition = nullptr;
  bool is_shape_computation = false;  ///< The outputs depend only on constants and shapes.
  std::vector<NodeRefusal> refusals;
  std::vector<std::shared_ptr<const PartitionedGraph>> subgraphs;
};

/// A graph whose nodes have been assigned to backends and prepared by them.
struct PartitionedGraph {
  const Graph* graph = nullptr;
  std::vector<AssignedNode> nodes;
  std::vector<size_t> live_end;  ///< See `compute_live_ends`.
  std::vector<std::unique_ptr<Partition>> partitions;
  std::shared_ptr<const ResumePoint> entry;
};

}  // namespace intarsia::runtime
