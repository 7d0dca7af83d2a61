#pragma once

#include <chrono>

#include "intarsia/attribute.h"
#include "intarsia/types.h"

namespace intarsia {

/// A model's input or output, or a tensor inside it.
struct TensorInfo {
  std::string name;
  TensorType type;
  std::vector<std::string> dim_names;  ///< Empty, or one per axis ("" for an unnamed axis).
};

/// The reason why a backend rejected a node.
struct Refusal {
  std::string backend;
  std::string reason;
};

/// A node of the optimized graph.
struct NodeDescription {
  uint32_t id = 0;  ///< Its index in ModelDescription::nodes.
  std::string name;
  std::string op;
  Attributes attributes;
  std::vector<TensorInfo> inputs;  ///< An omitted input has no name; every other name identifies one tensor.
  std::vector<TensorInfo> outputs;
  /// A backend's id, or "runtime" for control flow, shape arithmetic and operators whose shape depends on data.
  std::string backend;
  std::vector<Refusal> refusals;  ///< From the backends of higher priority.
  int64_t parent = -1;            ///< The If or Loop whose subgraph contains it.
};

/// How a tensor passes from one backend's memory to another's.
enum class EdgeKind { direct, import, copy };

struct EdgeDescription {
  std::string tensor;
  uint32_t from_node = 0;
  uint32_t to_node = 0;
  EdgeKind kind = EdgeKind::direct;
};

struct ModelDescription {
  std::vector<NodeDescription> nodes;  ///< In execution order; subgraph nodes follow their parent.
  std::vector<EdgeDescription> edges;  ///< Only the edges between two backends.
  std::vector<TensorInfo> states;
  size_t weight_bytes = 0;  ///< Total size of the constants that the nodes use, before packing.
};

struct StepDescription {
  std::string backend;
  std::string kernel;           ///< Such as "conv.winograd"; "reference" for an operator's reference kernel.
  std::vector<uint32_t> nodes;  ///< Ids of the nodes that it computes.
  std::vector<TensorType> inputs;
  std::vector<TensorType> outputs;
  int64_t multiply_adds = 0;  ///< Counted for the direct algorithm.
};

/// A buffer in an arena, live over the steps [first_step, end_step).
struct BlockDescription {
  std::string name;  ///< The tensor or the node that first writes it.
  size_t first_step = 0;
  size_t end_step = 0;
  size_t offset = 0;
  size_t size = 0;
  bool is_scratch = false;
};

/// One allocation of a working memory.
struct ArenaDescription {
  std::string factory;
  std::string strategy;
  size_t size = 0;
  std::vector<BlockDescription> blocks;
};

/// A model's execution plan for one set of input shapes.
struct ProgramDescription {
  std::vector<StepDescription> steps;
  std::vector<ArenaDescription> arenas;
  std::vector<TensorInfo> outputs;
  /// False if later steps depend on tensor values. `outputs` then have the model's declared types.
  bool is_complete = true;
};

/// A copy that a run made of a caller's tensor, or between two backends.
struct CopyRecord {
  std::string tensor;
  size_t bytes = 0;
  std::string reason;
};

struct StepRecord {
  StepDescription step;
  std::chrono::nanoseconds start{};  ///< From the start of the run.
  std::chrono::nanoseconds duration{};
};

/// The steps and copies of one run.
struct RunReport {
  std::vector<StepRecord> steps;
  std::vector<CopyRecord> copies;
};

INTARSIA_API std::string_view name_of(EdgeKind kind);

}  // namespace intarsia
