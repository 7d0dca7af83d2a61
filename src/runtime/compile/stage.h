#pragma once

#include "runtime/compile/partitioned_graph.h"

/// A program is a sequence of stages. A stage holds the steps and the memory plan from one point in a graph to the next
/// data-dependent shape or branch. Most programs have one stage.
namespace intarsia::runtime {

/// Identifies a TensorSlot. A tensor that outlives a stage is stored in a slot of the working memory, not in an arena.
using SlotId = uint32_t;
inline constexpr SlotId no_slot = ~SlotId{0};

/// The slot order of a graph: inputs, outputs, states, next states. Slots from `first_free` on pass tensors between
/// stages.
struct SlotLayout {
  explicit SlotLayout(const Graph& graph)
      : first_output(graph.inputs().size()),
        first_state(first_output + graph.outputs().size()),
        first_next_state(first_state + graph.states().size()),
        first_free(first_next_state + graph.states().size()) {}

  SlotId first_output;
  SlotId first_state;
  SlotId first_next_state;
  SlotId first_free;
};

/// A tensor that is live across a stage boundary: a constant, stored in a slot, or both.
struct LiveTensor {
  TensorType type;
  TensorPtr value;
  SlotId slot = no_slot;
  const Value* source = nullptr;  ///< Null for an omitted input.
  bool shape_in_key = false;
  bool value_in_key = false;
};

/// The point at which a stage starts.
struct ResumePoint {
  /// A location in a graph. Each scope after the first is a branch of the If just before its parent's `node_index`.
  struct Scope {
    const PartitionedGraph* graph = nullptr;
    size_t node_index = 0;
    std::vector<std::pair<uint32_t, uint32_t>> live;  ///< Pairs of value id and index in `tensors`.
  };

  std::vector<Scope> scopes;
  std::vector<LiveTensor> tensors;
  std::vector<uint32_t> keyed_indices;  ///< Indices of the tensors whose shape or value is in the key.
};

/// Creates the resume point at the start of `graph`.
std::shared_ptr<const ResumePoint> make_entry_point(const PartitionedGraph& graph);

/// The stage cache key: the resume point's address, then for each keyed tensor either its rank and dimensions, or its
/// zero-padded bytes.
using StageKey = std::vector<int64_t>;

void init_stage_key(StageKey& key, const ResumePoint& start);
void add_shape_to_key(StageKey& key, std::span<const int64_t> shape);
void add_value_to_key(StageKey& key, std::span<const std::byte> value);
uint64_t hash_stage_key(const StageKey& key);

/// A factory and a memory strategy. A stage plans one arena per domain.
struct MemoryDomain {
  FactoryPtr factory;
  std::shared_ptr<const MemoryStrategy> strategy;
};

struct Buffer {
  enum class Kind : uint8_t {
    planned,   ///< At `offset` in the arena of `domain`.
    constant,  ///< At `constant`.
    slot,
    imported,  ///< The backend buffer of an importing Transfer.
  };

  Kind kind = Kind::planned;
  uint32_t domain = 0;
  size_t bytes = 0;
  size_t offset = 0;
  const std::byte* constant = nullptr;
  SlotId slot = no_slot;
  uint32_t first_step = 0;
  uint32_t end_step = 0;  ///< 0 if no step references the buffer.

  bool needs_allocation() const { return kind == Kind::planned && end_step > 0 && bytes > 0; }
};

/// A slot that a stage reads or writes.
struct SlotUse {
  SlotId slot = no_slot;
  BufferId buffer = 0;
  size_t bytes = 0;
  const TensorType* written_type = nullptr;  ///< Null if the stage only reads the slot.
  bool needs_host_address = false;           ///< False if only one Transfer references the slot.
};

/// Makes a tensor's owner buffer accessible to a backend, or returns a backend's result to the owner buffer.
struct Transfer {
  BufferId owner_buffer = 0;
  BufferId backend_buffer = 0;
  BackendId backend = no_backend;
  bool is_to_owner = false;
  const Value* tensor = nullptr;
};

struct ScheduledStep {
  std::unique_ptr<Step> step;  ///< Null for a transfer step; see `transfer_index`.
  BackendId backend = no_backend;
  uint32_t transfer_index = 0;
  bool ends_segment = false;  ///< The backend must finish before any later step but a download starts.
};

/// A Loop, or an operator with a data-dependent output shape. The runtime executes it on the host between two stages.
struct HostOpCall {
  const AssignedNode* node = nullptr;
  std::vector<LiveTensor> inputs;
  std::vector<SlotId> outputs;
};

/// Immutable, and shared between threads.
struct Stage {
  struct Arena {
    uint32_t domain = 0;
    size_t bytes = 0;
  };

  StageKey key;
  std::shared_ptr<const ResumePoint> start;  ///< Retained so that its address, which is in `key`, is not reused.
  std::vector<Types> types;                  ///< Owns the types that the steps reference.
  std::vector<TensorPtr> values;

  std::vector<Buffer> buffers;
  std::vector<Arena> arenas;
  std::vector<SlotUse> slots;
  SlotId slot_count = 0;
  std::vector<Transfer> transfers;
  std::vector<ScheduledStep> steps;
  std::vector<StepInfo> step_info;  ///< Parallel to `steps`.

  std::optional<HostOpCall> call;
  std::shared_ptr<const ResumePoint> next;  ///< Null for the last stage.
};

template <typename Visit>
void for_each_buffer(const StepInfo& step, const Visit& visit) {
  for (const BufferView& view : step.inputs) visit(view.buffer);
  for (const BufferView& view : step.outputs) visit(view.buffer);
  for (const BufferId buffer : step.scratch) visit(buffer);
}

/// Returns an aligned, non-null address for empty tensors, since null means "not constant".
std::byte* empty_tensor_address();

/// Returns whether `shape` matches the rank and the static dimensions of `declared`.
bool is_shape_compatible(const TensorType& declared, std::span<const int64_t> shape);

}  // namespace intarsia::runtime
