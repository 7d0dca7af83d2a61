#include "backends/cpu/copy.h"

#include "backends/cpu/row_partition.h"
#include "backends/cpu/strided_copy.h"

namespace intarsia::cpu {

Task make_copy_task(const BufferView& from, const BufferView& to, const kernels::Kernels& kernels) {
  BufferView views[] = {from, to};
  Task task{.name = "copy", .is_row_wise = partition_by_rows(views)};
  const Layout& source = views[0].layout;
  StridedCopy copy(source, views[1].layout, size_of(from.dtype), kernels);
  task.rows = source.shape[0];
  task.row_multiple = copy.row_multiple();
  task.cycles = static_cast<int64_t>(copy.cycles_per_element() * static_cast<double>(source.element_count()));
  task.whole_inputs = source.strides[0] == 0 ? 1 : 0;
  task.kernel = make_kernel([copy = std::move(copy)](const KernelArgs& args, Range rows, Range /*column_blocks*/) {
    const kernels::RowBuffer input = args.input_rows(0);
    const kernels::RowBuffer output = args.output_rows();
    for_each_row_range(input, output, rows, [&](int64_t row, int64_t count) {
      copy.run(input.at<std::byte>(row), output.at<std::byte>(row), count);
    });
  });
  task.inputs = {std::move(views[0])};
  task.outputs = {std::move(views[1])};
  return task;
}

}  // namespace intarsia::cpu
