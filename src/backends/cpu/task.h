#pragma once

#include "backends/interface/program_builder.h"
#include "kernels/row_buffer.h"

namespace intarsia::cpu {

struct Range {
  int64_t begin = 0;
  int64_t end = 0;

  int64_t size() const { return end - begin; }
};

/// The location of a task operand, relative to the buffers of any request.
struct OperandLocation {
  BufferId buffer = 0;
  int64_t offset_bytes = 0;
  int64_t row_bytes = 0;
  int64_t ring = 0;
  int64_t first_row = 0;
  int64_t thread_bytes = 0;  ///< Stride between per-thread copies of a ring buffer or scratch.
};

/// The operands of one kernel call. Each pointer addresses the first element of its view.
class KernelArgs {
 public:
  KernelArgs(std::byte* const* buffers, int thread, const OperandLocation* inputs, const OperandLocation* outputs,
             const OperandLocation& scratch)
      : buffers_(buffers), thread_(thread), inputs_(inputs), outputs_(outputs), scratch_(scratch) {}

  template <typename T>
  const T* input(size_t index) const {
    return reinterpret_cast<const T*>(get_address(inputs_[index]));
  }
  template <typename T>
  T* output(size_t index = 0) const {
    return reinterpret_cast<T*>(get_address(outputs_[index]));
  }
  /// Row accessors along the view's first axis. A task with `is_row_wise` must access its rows through these.
  kernels::RowBuffer input_rows(size_t index) const { return get_rows(inputs_[index]); }
  kernels::RowBuffer output_rows(size_t index = 0) const { return get_rows(outputs_[index]); }
  /// Returns this thread's `Task::scratch_bytes`, aligned to `buffer_alignment`. Contents do not persist between calls.
  template <typename T>
  T* scratch() const {
    return reinterpret_cast<T*>(get_address(scratch_));
  }

 private:
  std::byte* get_address(const OperandLocation& location) const {
    return buffers_[location.buffer] + location.offset_bytes + thread_ * location.thread_bytes;
  }
  kernels::RowBuffer get_rows(const OperandLocation& location) const {
    return {get_address(location), location.row_bytes, location.ring, location.first_row};
  }

  std::byte* const* buffers_;
  int thread_;
  const OperandLocation* inputs_;
  const OperandLocation* outputs_;
  const OperandLocation& scratch_;
};

/// The computation of a task, for fixed shapes and strides. It must not allocate, and its output must be bit-exact for
/// any partitioning of the work.
class Kernel {
 public:
  virtual ~Kernel() = default;

  /// Computes `rows` x `column_blocks`. Only a task with one row and one column block may throw.
  virtual void run(const KernelArgs& args, Range rows, Range column_blocks) const = 0;

  /// For a task with `is_row_wise`, returns the rows of `input` that output `rows` read. Both ends of the result are
  /// monotonic in `rows`.
  virtual Range get_input_row_range(size_t /*input*/, Range rows) const { return rows; }
};

/// A kernel and its operands. The scheduler partitions it across threads, or runs it in a band with adjacent tasks.
struct Task {
  std::string_view name;
  std::unique_ptr<Kernel> kernel;
  std::vector<BufferView> inputs;
  std::vector<BufferView> outputs;

  /// The work is a grid of `rows` x `column_blocks` independent items, in units that the kernel defines.
  int64_t rows = 1;
  int64_t column_blocks = 1;
  /// Preferred multiple for the number of rows per call.
  int64_t row_multiple = 1;
  /// Minimum rows per call for full throughput, not counting the fixed call overhead.
  int64_t min_efficient_rows = 1;
  /// Estimated single-core cycles.
  int64_t cycles = 0;
  int64_t multiply_adds = 0;
  /// Size of the packed weights, which every call reads in full regardless of its row count.
  int64_t weight_bytes = 0;
  int64_t scratch_bytes = 0;

  /// Whether `rows` is the first axis of every output view, and of every input view not set in the `whole_inputs` bit
  /// mask. Only such a task can be part of a band.
  bool is_row_wise = false;
  uint64_t whole_inputs = 0;
  /// Bit mask of the inputs that output 0 may overwrite, if the two views have the same layout.
  uint64_t in_place_inputs = 0;

  std::vector<const Node*> nodes;  ///< Set by Lowering.
};

constexpr bool has_bit(uint64_t bits, size_t index) { return index < 64 && (bits >> index & 1) != 0; }

/// Tasks in execution order, before program buffers are allocated: each view's `buffer` is an index into `buffers`.
struct TaskList {
  struct Buffer {
    int64_t bytes = 0;
    TensorId boundary = no_tensor;  ///< The live-in or live-out tensor that it holds; `no_tensor` if internal.
  };
  std::vector<Task> tasks;
  std::vector<Buffer> buffers;
};

/// Returns `shape` as [rows, pixels, channels]. All tasks use this mapping so that their rows align within a band: an
/// NHWC tensor has N x H rows, and a tensor of lower rank has one pixel per row.
Shape get_row_shape(const Shape& shape);

/// Wraps a callable `void(const KernelArgs&, Range rows, Range column_blocks)` as a Kernel.
template <typename Body>
std::unique_ptr<Kernel> make_kernel(Body body) {
  struct LambdaKernel final : Kernel {
    explicit LambdaKernel(Body&& body) : body(std::move(body)) {}
    void run(const KernelArgs& args, Range rows, Range column_blocks) const override {
      body(args, rows, column_blocks);
    }
    Body body;
  };
  return std::make_unique<LambdaKernel>(std::move(body));
}

}  // namespace intarsia::cpu
