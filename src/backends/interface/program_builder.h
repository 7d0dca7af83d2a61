#pragma once

#include "backends/interface/step.h"
#include "ir/graph.h"

namespace intarsia {

/// Identifies a tensor within one program. Ids are small and dense.
using TensorId = uint32_t;
inline constexpr TensorId no_tensor = ~TensorId{0};

/// A node whose input and output shapes are all static.
struct ShapedNode {
  const Node* node = nullptr;
  std::vector<TensorId> inputs;  ///< `no_tensor` for an omitted optional input.
  std::vector<TensorId> outputs;

  bool has_input(size_t index) const { return index < inputs.size() && inputs[index] != no_tensor; }
};

/// A step's input or output: a strided view of `dtype` elements in a buffer.
struct BufferView {
  BufferId buffer = 0;
  DataType dtype = DataType::float32;
  Layout layout;
};

/// Step metadata for the runtime. A buffer is live from the first step that references it to the last.
struct StepInfo {
  std::string kernel;              ///< For example "conv.winograd"; "reference" for a reference kernel.
  std::vector<const Node*> nodes;  ///< The nodes that the step computes.
  std::vector<BufferView> inputs;
  std::vector<BufferView> outputs;
  std::vector<BufferId> scratch;
  int64_t multiply_adds = 0;  ///< Counted as for the direct algorithm.
};

/// The interface through which a backend lowers a partition into a program. Backends create buffers, and the runtime
/// assigns their offsets. Views and in-place operations map several tensors to one buffer.
class ProgramBuilder {
 public:
  virtual ~ProgramBuilder() = default;

  /// Returns the tensor's static type, and its aligned data if it is constant. Both pointers stay valid for the
  /// lifetime of the program.
  virtual Operand operand(TensorId tensor) const = 0;

  /// Returns whether `tensor`, an output of the nodes being lowered, is used after those nodes.
  virtual bool is_live_out(TensorId tensor) const = 0;

  /// Returns the buffer of a live-in tensor (read-only) or a live-out tensor (must be fully written; may be read back).
  /// The tensor is contiguous from offset 0. The buffer may be caller memory, aligned only to the element size, so
  /// steps must not access any byte outside it.
  virtual BufferId get_boundary_buffer(TensorId tensor) = 0;

  /// Creates an arena buffer aligned to `buffer_alignment`. A buffer that no step references is not allocated.
  virtual BufferId create_buffer(size_t bytes) = 0;

  virtual void add_step(std::unique_ptr<Step> step, StepInfo info) = 0;

  /// The size of the thread pool that the steps will run with.
  virtual int thread_count() const = 0;

  /// How much speed to trade for memory, from 0 (none) to `max_memory_saving_level`.
  virtual int memory_saving_level() const { return 0; }
  static constexpr int max_memory_saving_level = 3;
  /// Whether bands (depth-first tiling) are enabled: one step may interleave several operators, a few rows at a time.
  virtual bool allows_bands() const { return true; }

  const TensorType& type(TensorId tensor) const { return *operand(tensor).type; }
  std::vector<Operand> operands(const ShapedNode& node) const;
};

}  // namespace intarsia
