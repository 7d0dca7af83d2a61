#pragma once

#include <deque>

#include "base/function_ref.h"
#include "opencl/launches/expression.h"
#include "opencl/lowering/partition.h"

namespace intarsia::opencl {

/// Turns a partition's nodes, with every shape known, into launches.
///
/// Data movement is lazy: a tensor is a strided view until a consumer needs it dense. So is elementwise arithmetic: a
/// tensor with one consumer stays an Expression, which that consumer may extend. Boundary tensors are float32 at any
/// precision, and the kernels that read or write them convert.
class Lowering {
 public:
  Lowering(const Partition& partition, const IntarsiaPluginBuilder& builder, std::span<const IntarsiaPluginNode> nodes);

  void run();

  // The rest is for the `lower` function of the current node.

  const Partition& get_partition() const { return partition_; }
  const Target& get_target() const { return partition_.get_target(); }

  /// Returns a view with any strides. A float input is float32 or float16.
  DeviceTensor get_input(size_t index);
  /// Returns the input dense, aligned and in its storage type.
  DeviceTensor get_dense_input(size_t index);
  /// Returns input 1 in the layout of the operator's `get_weight_packing`.
  DeviceTensor get_packed_weights();
  /// Returns the input as an expression, which is the producer's own if that has not been evaluated.
  Expression get_expression(size_t index);
  /// Returns the producer's expression if it has not been evaluated, and otherwise null.
  const Expression* find_pending_expression(size_t index) const;

  /// Returns dense memory for the output. A float output is float32 or float16.
  DeviceTensor allocate_output(size_t index = 0);
  DeviceTensor allocate_temporary(const Shape& shape, ElementType type);
  DeviceTensor allocate_temporary(const Shape& shape) { return allocate_temporary(shape, get_target().real_type); }
  void set_output(size_t index, DeviceTensor view);
  void set_output(Expression expression);
  /// Whether output 0 is needed after these nodes.
  bool output_escapes() const { return escapes(node_->raw().outputs[0].id); }

  DeviceTensor upload_table(std::span<const std::byte> bytes, ElementType type) const;
  DeviceTensor evaluate(const Expression& expression);
  void add_launch(Launch launch);

  /// Returns the result of a merged MatMul, which `compute` produces for the first of its nodes.
  DeviceTensor get_merged_result(const MergedMatMul& merged, FunctionRef<DeviceTensor()> compute);

 private:
  struct Consumers {
    int count = 0;  ///< Of distinct nodes.
    const IntarsiaPluginNode* last = nullptr;
  };
  struct PendingExpression {
    Expression expression;
    std::vector<uint32_t> node_ids;
  };

  bool escapes(uint32_t id) const { return builder_.escapes(builder_.host, id) != 0; }
  std::optional<uint32_t> find_escaping_alias(uint32_t id);
  void write_escaping_output(size_t index);

  const Partition& partition_;
  const IntarsiaPluginBuilder& builder_;
  std::span<const IntarsiaPluginNode> nodes_;
  std::deque<LaunchPtr>* launches_;  // Owned by the host, as long as the steps that point into it.
  const NodeView* node_ = nullptr;
  std::vector<uint32_t> step_node_ids_;  // The current node, and those fused into it.
  std::unordered_map<uint32_t, Consumers> consumers_;
  std::unordered_map<uint32_t, DeviceTensor> tensors_;
  std::unordered_map<uint32_t, PendingExpression> pending_;
  std::unordered_map<const MergedMatMul*, DeviceTensor> merged_results_;
};

}  // namespace intarsia::opencl
