#pragma once

#include "backends/cpu/lowering.h"
#include "backends/cpu/row_partition.h"
#include "kernels/reduce/reduce.h"

namespace intarsia::cpu {

/// An operation along the reduction axis of a non-empty tensor.
struct ReduceOp {
  std::string_view name;
  const kernels::ReduceFunctions& function;
  bool preserves_shape = false;  ///< True for softmax; false if each reduction yields one element.
  int cycles = 1;                ///< Estimated cycles per vector.
  int32_t zero_point = 0;
};

/// Adds the task that reduces over the axes set in `axes`. If `op.preserves_shape`, exactly one axis must be set.
/// `get_output(shape)` returns the output view, with that shape and a contiguous last axis.
void add_reduction_task(const ReduceOp& op, const std::vector<bool>& axes, const BufferView& input,
                        FunctionRef<BufferView(const Shape&)> get_output, Lowering& lowering);

/// Adds a sum, mean, min or max over H and W of [N, H, W, C]. A large image is first reduced row by row: that task
/// joins the band that computes the image, and each thread reduces the rows that it wrote.
void add_global_pool_tasks(const kernels::ReduceFunctions& function, BufferView image,
                           FunctionRef<BufferView(const Shape&)> get_output, Lowering& lowering);

/// Iterates over the contiguous reductions of input 0 and output 0, whose views are both [rows, pixels, elements].
class RowReduceIterator {
 public:
  RowReduceIterator(const Layout& x, const Layout& y, int32_t zero_point = 0);

  /// Calls `body(params)` for the fewest batches that cover all reductions in `rows`.
  template <typename Body>
  void for_each(const KernelArgs& args, Range rows, const Body& body) const {
    const kernels::RowBuffer x = args.input_rows(0);
    const kernels::RowBuffer y = args.output_rows();
    for_each_row_range(x, y, rows, [&](int64_t first, int64_t count) {
      const int64_t group = has_uniform_stride_ ? count : 1;
      for (int64_t row = first; row < first + count; row += group) {
        body(kernels::ReduceParams{x.at<std::byte>(row), y.at<std::byte>(row), group * pixel_count_, length_, x_stride_,
                                   y_stride_, zero_point_});
      }
    });
  }

  int64_t x_stride() const { return x_stride_; }
  int64_t y_stride() const { return y_stride_; }

 private:
  int64_t pixel_count_;
  int64_t length_;
  int64_t x_stride_;
  int64_t y_stride_;
  int32_t zero_point_;
  bool has_uniform_stride_;  // Whether the pixel stride also holds across rows.
};

}  // namespace intarsia::cpu
