#pragma once

#include <unordered_map>

#include "backends/cpu/op_registry.h"
#include "backends/cpu/task.h"

namespace intarsia::cpu {

/// Lowers shaped nodes to tasks and tracks where each tensor is stored. A tensor is a strided view, so transposes,
/// slices and reshapes are zero-copy until a kernel requires a layout that the view does not have.
class Lowering {
 public:
  Lowering(std::span<const ShapedNode> nodes, std::span<const OpKernel* const> op_kernels,
           const ProgramBuilder& program, const kernels::Kernels& kernels);
  TaskList run() &&;

  const kernels::Kernels& kernels() const { return kernels_; }
  const TensorType& type(TensorId tensor) const { return program_.type(tensor); }
  const Shape& shape(TensorId tensor) const { return type(tensor).shape; }
  Operand operand(TensorId tensor) const { return program_.operand(tensor); }
  std::vector<Operand> operands(const ShapedNode& node) const { return program_.operands(node); }

  /// Returns the current view of `tensor`, with any strides.
  BufferView input(TensorId tensor);
  /// Returns `tensor` reshaped to `shape` with a contiguous last axis, copying it first if necessary. A rank-1 `shape`
  /// therefore requests a fully contiguous tensor.
  BufferView input(TensorId tensor, const Shape& shape);
  /// Like `input(tensor, shape)`, for any view.
  BufferView ensure_layout(const BufferView& view, const Shape& shape);
  /// Returns the view to write `tensor` to, reshaped to `shape` with a contiguous last axis. If the layout allows, this
  /// is the tensor's final destination: the caller's buffer, or its slice of a Concat output.
  BufferView output(TensorId tensor, const Shape& shape);
  /// Records that `tensor` is stored at `view`, which must have the tensor's shape.
  void set_view(TensorId tensor, BufferView view);
  /// Allocates a contiguous buffer that belongs to no tensor.
  BufferView allocate_temporary(DataType dtype, Shape shape);

  void add_task(Task task);
  /// Adds a copy between views of the same shape, unless they are identical.
  void add_copy(const BufferView& from, const BufferView& to);
  /// Falls back to the operator's reference kernel, for a case that has no optimized kernel.
  void add_reference_task(const ShapedNode& node);

  /// The next node to lower (or null). A kernel that fuses this node calls `consume_next_node`, and
  /// must then assign a view to each of its outputs for which `is_used_later` is true.
  const ShapedNode* next_node() const { return next_index_ < nodes_.size() ? &nodes_[next_index_] : nullptr; }
  void consume_next_node() { ++next_index_; }
  /// Whether `tensor` is live-out, or is read by `next_node` or a later node.
  bool is_used_later(TensorId tensor) const;

 private:
  struct TensorState {
    std::optional<BufferView> view;
    std::optional<BufferView> output_destination;  ///< Where the tensor must finally be stored, if anywhere.
    bool is_destination_resolved = false;
    size_t last_consumer = 0;
    size_t first_concat = SIZE_MAX;
    int64_t concat_offset = 0;
  };

  void record_concat_inputs(size_t concat);
  BufferView allocate_boundary_buffer(TensorId tensor);
  std::optional<BufferView> resolve_destination(TensorId tensor);
  /// Returns the tensor whose destination determines that of `tensor`: the output of its Concat, or of a view op with
  /// the same elements. Otherwise returns `no_tensor`.
  TensorId find_successor(TensorId tensor) const;
  BufferView get_concat_destination(TensorId tensor);
  std::optional<BufferView> get_view_destination(TensorId tensor) const;
  void lower_next_node();

  std::span<const ShapedNode> nodes_;
  std::span<const OpKernel* const> op_kernels_;
  const ProgramBuilder& program_;
  const kernels::Kernels& kernels_;
  size_t next_index_ = 0;
  std::unordered_map<TensorId, TensorState> tensors_;  // A map, because `nodes_` may be a small part of the program.
  TaskList task_list_;
};

/// Returns `view` reshaped to `shape` without a copy. The strides must allow it.
BufferView reshape_view(const BufferView& view, const Shape& shape);

}  // namespace intarsia::cpu
