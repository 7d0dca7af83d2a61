#include "backends/cpu/reduction_task.h"

#include <algorithm>

#include "backends/cpu/strided_copy.h"
#include "base/checked_math.h"

namespace intarsia::cpu {
namespace {

// Reductions up to this length are transposed in chunks, so that one vector processes many of them.
constexpr int64_t max_transposed_length = 4;
constexpr int64_t transpose_chunk_size = 256;
constexpr int64_t columns_per_block = 64;
constexpr int64_t horizontal_reduce_cycles = 12;

std::unique_ptr<Kernel> make_transposing_kernel(const ReduceOp& op, const Task& task, const kernels::Kernels& kernels) {
  const RowReduceIterator pixels(task.inputs[0].layout, task.outputs[0].layout, op.zero_point);
  const int64_t length = task.inputs[0].layout.shape[2];
  const int64_t x_size = size_of(task.inputs[0].dtype);
  const int64_t y_size = size_of(task.outputs[0].dtype);
  const Layout transposed_layout{{transpose_chunk_size, length}, {1, transpose_chunk_size}};
  StridedCopy transpose_input({transposed_layout.shape, {pixels.x_stride(), 1}}, transposed_layout, x_size, kernels);
  const Shape result_shape = {transpose_chunk_size, task.outputs[0].layout.shape[2]};
  StridedCopy transpose_output({result_shape, transposed_layout.strides}, {result_shape, {pixels.y_stride(), 1}},
                               y_size, kernels);
  return make_kernel(
      [=, function = op.function.reduce_strided, transpose_input = std::move(transpose_input),
       transpose_output = std::move(transpose_output)](const KernelArgs& args, Range rows, Range /*column_blocks*/) {
        auto* x = args.scratch<std::byte>();
        std::byte* y = x + transpose_chunk_size * length * x_size;
        pixels.for_each(args, rows, [&](const kernels::ReduceParams& params) {
          for (int64_t first = 0; first < params.count; first += transpose_chunk_size) {
            const int64_t count = std::min(params.count - first, transpose_chunk_size);
            transpose_input.run(params.x + first * params.x_stride * x_size, x, count);
            function({x, y, count, length, transpose_chunk_size, transpose_chunk_size, params.zero_point});
            transpose_output.run(y, params.y + first * params.y_stride * y_size, count);
          }
        });
      });
}

/// The views are [rows, pixels, elements].
void set_contiguous_kernel(const ReduceOp& op, Task& task, const kernels::Kernels& kernels) {
  const Shape& shape = task.inputs[0].layout.shape;
  const int64_t count = shape[0] * shape[1];
  task.is_row_wise = true;
  if (shape[2] <= max_transposed_length && count >= kernels.lanes) {
    task.scratch_bytes = transpose_chunk_size * (shape[2] * size_of(task.inputs[0].dtype) +
                                                 task.outputs[0].layout.shape[2] * size_of(task.outputs[0].dtype));
    task.min_efficient_rows = ceil_div(4 * kernels.lanes, shape[1]);
    task.cycles += count * shape[2] / 2;
    task.kernel = make_transposing_kernel(op, task, kernels);
    return;
  }
  task.cycles += count * horizontal_reduce_cycles;
  task.kernel = make_kernel(
      [pixels = RowReduceIterator(task.inputs[0].layout, task.outputs[0].layout, op.zero_point),
       function = op.function.reduce_contiguous](const KernelArgs& args, Range rows, Range /*column_blocks*/) {
        pixels.for_each(args, rows, function);
      });
}

/// The views are [outer, elements, columns].
void set_strided_kernel(const ReduceOp& op, Task& task) {
  const Layout& x = task.inputs[0].layout;
  task.is_row_wise = x.shape[0] > 1;
  task.column_blocks = ceil_div(x.shape[2], columns_per_block);
  const kernels::ReduceParams base_params{
      nullptr, nullptr, x.shape[2], x.shape[1], x.strides[1], task.outputs[0].layout.strides[1], op.zero_point};
  task.kernel =
      make_kernel([base_params, function = op.function.reduce_strided, x_size = size_of(task.inputs[0].dtype),
                   y_size = size_of(task.outputs[0].dtype)](const KernelArgs& args, Range rows, Range column_blocks) {
        const int64_t first = column_blocks.begin * columns_per_block;
        kernels::ReduceParams params = base_params;
        params.count = std::min(column_blocks.end * columns_per_block, base_params.count) - first;
        for (int64_t row = rows.begin; row < rows.end; ++row) {
          params.x = args.input_rows(0).at<std::byte>(row) + first * x_size;
          params.y = args.output_rows().at<std::byte>(row) + first * y_size;
          function(params);
        }
      });
}

/// `x` with its axes ordered as [outer, reduced, inner], and the size of each group.
struct AxisGrouping {
  BufferView view;
  Shape group_sizes;
};

/// Puts the first `outer_axes` non-reduced axes before the reduced axes, and the rest after them.
AxisGrouping group_axes(const BufferView& x, const std::vector<bool>& is_reduced, size_t outer_axes) {
  std::vector<int64_t> order;
  std::vector<int64_t> reduced_axes;
  for (int64_t axis = 0; axis < x.layout.rank(); ++axis) (is_reduced[axis] ? reduced_axes : order).push_back(axis);
  std::ranges::sort(reduced_axes, std::greater(), [&](int64_t axis) { return x.layout.strides[axis]; });
  order.insert(order.begin() + outer_axes, reduced_axes.begin(), reduced_axes.end());
  Layout layout = x.layout.permute_axes(order);
  const std::span shape(layout.shape);
  Shape group_sizes = {checked_product(shape.first(outer_axes)),
                       checked_product(shape.subspan(outer_axes, reduced_axes.size())),
                       checked_product(shape.subspan(outer_axes + reduced_axes.size()))};
  return {{x.buffer, x.dtype, std::move(layout)}, std::move(group_sizes)};
}

/// If `can_reorder`, returns a grouping that the strides of `x` allow without a copy. Otherwise, or if there is none,
/// returns the grouping closest to the original axis order.
AxisGrouping select_grouping(const BufferView& x, const std::vector<bool>& is_reduced, bool can_reorder) {
  const auto last_reduced = std::find(is_reduced.rbegin(), is_reduced.rend(), true);
  const size_t original_outer_axes = std::count(last_reduced, is_reduced.rend(), false);
  for (size_t outer_axes = std::ranges::count(is_reduced, false) + 1; can_reorder && outer_axes-- > 0;) {
    AxisGrouping grouping = group_axes(x, is_reduced, outer_axes);
    const std::optional<Layout> layout = grouping.view.layout.try_reshape(grouping.group_sizes);
    if (layout && layout->strides[grouping.group_sizes[2] > 1 ? 2 : 1] == 1) return grouping;
  }
  return group_axes(x, is_reduced, original_outer_axes);
}

}  // namespace

RowReduceIterator::RowReduceIterator(const Layout& x, const Layout& y, int32_t zero_point)
    : pixel_count_(x.shape[1]),
      length_(x.shape[2]),
      x_stride_(x.strides[pixel_count_ > 1 ? 1 : 0]),
      y_stride_(y.strides[pixel_count_ > 1 ? 1 : 0]),
      zero_point_(zero_point),
      has_uniform_stride_(x.strides[0] == pixel_count_ * x_stride_ && y.strides[0] == pixel_count_ * y_stride_) {}

void add_reduction_task(const ReduceOp& op, const std::vector<bool>& axes, const BufferView& input,
                        FunctionRef<BufferView(const Shape&)> get_output, Lowering& lowering) {
  auto [x, shape] = select_grouping(input, axes, !op.preserves_shape);
  const bool is_contiguous_axis = shape[2] == 1;
  if (is_contiguous_axis) {
    const Shape image = get_row_shape(input.layout.shape);
    const int64_t pixels = image[2] == shape[1] ? image[1] : 1;
    shape = {shape[0] / pixels, pixels, shape[1]};
  }
  Task task{.name = op.name,
            .inputs = {lowering.ensure_layout(x, shape)},
            .rows = shape[0],
            .cycles = op.cycles * (x.layout.element_count() / lowering.kernels().lanes),
            .in_place_inputs = op.preserves_shape ? 1U : 0U};
  if (!op.preserves_shape) shape[is_contiguous_axis ? 2 : 1] = 1;
  task.outputs = {get_output(shape)};
  is_contiguous_axis ? set_contiguous_kernel(op, task, lowering.kernels()) : set_strided_kernel(op, task);
  lowering.add_task(std::move(task));
}

void add_global_pool_tasks(const kernels::ReduceFunctions& function, BufferView image,
                           FunctionRef<BufferView(const Shape&)> get_output, Lowering& lowering) {
  constexpr int64_t min_two_pass_elements = 32 << 10;
  const Shape shape = image.layout.shape;
  if (image.layout.strides[3] == 1 && std::min({shape[1], shape[2], shape[3]}) > 1 &&
      shape[1] * shape[2] * shape[3] >= min_two_pass_elements) {
    const BufferView rows = lowering.allocate_temporary(image.dtype, {shape[0], shape[1], 1, shape[3]});
    const auto get_row_output = [&](const Shape& requested) { return reshape_view(rows, requested); };
    add_reduction_task({"reduce", function}, {false, false, true, false}, image, get_row_output, lowering);
    image = rows;
  }
  add_reduction_task({"reduce", function}, {false, true, true, false}, image, get_output, lowering);
}

}  // namespace intarsia::cpu
