#pragma once

#include "backends/cpu/elementwise_dispatch.h"
#include "backends/cpu/task.h"

namespace intarsia::cpu {

/// A sequence of elementwise ops on views of the same shape, run in a single pass over chunks that fit the L1 cache.
class FusedElementwise {
 public:
  /// The index of an input or of an op's result.
  using Value = int;

  /// Maximum number of values.
  static constexpr size_t capacity = 48;

  /// Adds an input with any strides. `view` must already be broadcast to the common shape.
  Value add_input(BufferView view);
  /// Adds a contiguous lookup table, which is passed whole to an op.
  Value add_table(BufferView view);
  Value add_op(const ElementwiseKernel& op_kernel, std::span<const Value> operands, DataType result);
  /// Stores an op's result to `view`. At most one call per `value`.
  void add_output(Value value, BufferView view);

  size_t size() const { return values_.size(); }

  /// Requires at least one output and a non-empty shape.
  Task make_task(const kernels::Kernels& kernels) &&;

 private:
  friend class FusedElementwiseKernel;

  struct Entry {
    DataType dtype;
    std::optional<BufferView> view;  ///< The source of an input, or the destination of an output.
    bool is_table = false;
    ElementwiseKernel op_kernel;  ///< `fn` is null for an input. For a dead result, `fn` is null and `view` is empty.
    Value operands[3] = {};
    int operand_count = 0;
  };

  void fuse_quantized_add(Entry& entry, const kernels::Kernels& kernels);
  void remove_dead_ops();

  std::vector<Entry> values_;
};

}  // namespace intarsia::cpu
