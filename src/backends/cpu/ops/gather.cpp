#include "ops/indexing/gather.h"

#include <algorithm>

#include "backends/cpu/index_selection.h"
#include "backends/cpu/lowering.h"
#include "base/checked_math.h"
#include "kernels/copy/copy.h"
#include "ops/indexing/gather_scatter.h"

namespace intarsia::cpu {
namespace {

/// x is [rows, pixels, indexed axes..., inner] and the output is [rows, pixels, tuples, inner]. Non-constant indices
/// are input 1.
class GatherKernel final : public Kernel {
 public:
  GatherKernel(const Task& task, const Operand& indices, const kernels::Kernels& kernels) : copy_(kernels.copy) {
    const Layout& x = task.inputs[0].layout;
    const Layout& y = task.outputs[0].layout;
    const int64_t size = size_of(task.inputs[0].dtype);
    index_mapper_ = make_index_mapper(indices.type->dtype, x, 2, x.rank() - 3, size);
    params_ = {nullptr,
               y.shape[2],
               y.shape[3] * size,
               y.strides[2] * size,
               {y.shape[1], x.strides[1] * size, y.strides[1] * size}};
    if (!indices.data) return;
    offsets_.resize(params_.count);
    index_mapper_.compute_offsets(indices.data, 0, offsets_);
    params_.offsets_bytes = offsets_.data();
  }

  void run(const KernelArgs& args, Range rows, Range /*column_blocks*/) const override {
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      const auto* x = args.input_rows(0).at<std::byte>(row);
      auto* y = args.output_rows().at<std::byte>(row);
      offsets_.empty() ? gather_checked(x, args.input<std::byte>(1), y) : copy_.gather(x, y, params_);
    }
  }

 private:
  void gather_checked(const std::byte* x, const std::byte* indices, std::byte* y) const {
    int64_t offsets[128];
    kernels::GatherParams part = params_;
    part.offsets_bytes = offsets;
    for (int64_t first = 0; first < params_.count; first += part.count) {
      part.count = std::min<int64_t>(params_.count - first, std::size(offsets));
      index_mapper_.compute_offsets(indices, first, std::span(offsets, part.count));
      copy_.gather(x, y + first * part.destination_stride_bytes, part);
    }
  }

  const kernels::CopyKernels& copy_;
  IndexMapper index_mapper_;
  kernels::GatherParams params_;
  std::vector<int64_t> offsets_;
};

void lower_gather(const ShapedNode& node, Lowering& lowering) {
  const TensorType& x = lowering.type(node.inputs[0]);
  const Operand indices = lowering.operand(node.inputs[1]);
  if (!is_index_type(indices.type->dtype) || x.element_count() == 0 || indices.type->element_count() == 0) {
    return lowering.add_reference_task(node);
  }
  const Selection selection(node.node->op, x.rank(), indices.type->shape);
  const BufferView input = lowering.input(node.inputs[0]);
  if (std::optional<Layout> layout = selection.try_make_view(input.layout, indices, false)) {
    return lowering.set_view(node.outputs[0], {input.buffer, input.dtype, std::move(*layout)});
  }

  const std::span shape(x.shape);
  const int64_t outer = checked_product(shape.first(selection.axis));
  const int64_t inner = checked_product(shape.subspan(selection.axis + selection.depth));
  // Only a single-row task may throw.
  const int64_t rows = !indices.data ? 1 : selection.axis == x.rank() - 1 ? get_row_shape(x.shape)[0] : outer;
  Shape input_shape = {rows, outer / rows, inner};
  input_shape.insert(input_shape.begin() + 2, shape.begin() + selection.axis,
                     shape.begin() + selection.axis + selection.depth);
  const int64_t count = checked_product(selection.tuple_shape);
  Task task{.name = "gather",
            .inputs = {lowering.input(node.inputs[0], input_shape)},
            .outputs = {lowering.output(node.outputs[0], {rows, outer / rows, count, inner})},
            .rows = rows,
            .cycles = outer * count * (1 + inner * static_cast<int64_t>(size_of(x.dtype)) / 32),
            .is_row_wise = rows > 1};
  if (!indices.data) task.inputs.push_back(lowering.input(node.inputs[1], {indices.type->element_count()}));
  task.kernel = std::make_unique<GatherKernel>(task, indices, lowering.kernels());
  lowering.add_task(std::move(task));
}

bool supports_gather(const Node& node) {
  const auto* gather = node.op.as<ops::Gather>();
  const auto* gather_nd = node.op.as<ops::GatherND>();
  return ((gather && gather->batch_dims == 0) || (gather_nd && gather_nd->batch_dims == 0)) && node.input(1) &&
         is_index_type(node.inputs[1]->type.dtype);
}

}  // namespace

extern constinit const KernelRegistration gather_registration = {supports_gather,
                                                                 make_stateless_op_kernel<lower_gather>};

}  // namespace intarsia::cpu
