#include "ops/nn/pool.h"

#include <algorithm>

#include "backends/cpu/quantized_type.h"
#include "backends/cpu/reduction_task.h"
#include "backends/cpu/window_geometry.h"
#include "base/checked_math.h"
#include "kernels/quantization/int8.h"
#include "kernels/resize/resize.h"
#include "ops/quantization/quantized.h"

namespace intarsia::cpu {
namespace {

/// `Function` is `void(kernels::PoolParams&, float divisor)`.
template <typename Function>
class PoolKernel final : public Kernel {
 public:
  PoolKernel(const WindowGeometry& geometry, bool count_include_pad, const Task& task, Function function)
      : geometry_(geometry),
        count_include_pad_(count_include_pad),
        function_(function),
        input_stride_(task.inputs[0].layout.strides[1]),
        output_stride_(task.outputs[0].layout.strides[1]),
        element_size_(size_of(task.outputs[0].dtype)) {
    const ops::WindowAxis& width = geometry.width;
    for (int64_t x = 0; x < width.output; x += runs_.back().pixels) {
      const ValidTaps taps(width, x, count_include_pad);
      const int64_t run_length =
          taps.count == width.kernel ? (width.input - taps.first - width.span()) / width.stride + 1 : 1;
      runs_.push_back({taps, std::min(run_length, width.output - x)});
    }
  }

  Range get_input_row_range(size_t /*input*/, Range rows) const override { return geometry_.get_input_row_range(rows); }

  void run(const KernelArgs& args, Range rows, Range /*column_blocks*/) const override {
    const ops::WindowAxis& height = geometry_.height;
    const kernels::RowBuffer input = args.input_rows(0);
    auto* sources = args.scratch<const std::byte*>();
    kernels::PoolParams run{.rows = sources,
                            .tap_stride = geometry_.width.dilation * input_stride_,
                            .input_stride = geometry_.width.stride * input_stride_,
                            .channels = geometry_.input_channels,
                            .output_stride = output_stride_};
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      const ValidTaps vertical(height, row % height.output, count_include_pad_);
      const int64_t top = row / height.output * height.input + vertical.first;
      for (int64_t i = 0; i < vertical.count; ++i) sources[i] = input.at<std::byte>(top + i * height.dilation);
      run.row_count = vertical.count;
      run.output = args.output_rows().at<std::byte>(row);
      for (const auto& [horizontal, pixels] : runs_) {
        run.first_tap_offset = horizontal.first * input_stride_;
        run.taps = horizontal.count;
        run.pixels = pixels;
        function_(run, static_cast<float>(vertical.divisor) * static_cast<float>(horizontal.divisor));
        run.output += pixels * output_stride_ * element_size_;
      }
    }
  }

 private:
  struct Run {
    ValidTaps taps;
    int64_t pixels;
  };

  WindowGeometry geometry_;
  bool count_include_pad_;
  Function function_;
  int64_t input_stride_, output_stride_, element_size_;
  std::vector<Run> runs_;
};

kernels::PoolFunction select_pool_function(const ops::Pool& op, DataType dtype, const kernels::Kernels& kernels) {
  if (op.kernel.size() > 2) return nullptr;
  if (op.kind == ops::PoolKind::max) return kernels.resize.select_max_pool(dtype);
  return op.kind == ops::PoolKind::average && dtype == DataType::float32 ? kernels.resize.average_pool : nullptr;
}

WindowGeometry get_pool_geometry(const ops::Pool& op, const Shape& x) {
  return WindowGeometry::from_window(x, op.resolve_axes(x), x.back(), x.back());
}

WindowViews get_pool_views(const ShapedNode& node, const WindowGeometry& geometry, Lowering& lowering) {
  return {lowering.input(node.inputs[0], geometry.input_shape()), std::nullopt,
          lowering.output(node.outputs[0], geometry.output_shape())};
}

template <typename Function>
void add_pool_task(const ops::Pool& op, const WindowGeometry& geometry, const WindowViews& views, Lowering& lowering,
                   Function function) {
  Task task{.name = "pool",
            .inputs = {views.input},
            .outputs = {views.output},
            .rows = geometry.output_rows(),
            .is_row_wise = true};
  const int64_t row_taps = std::min(geometry.height.kernel, geometry.height.input);
  const int64_t taps = row_taps * std::min(geometry.width.kernel, geometry.width.input);
  const int64_t vectors =
      ceil_div(geometry.input_channels * size_of(views.input.dtype), lowering.kernels().lanes * sizeof(float));
  task.cycles = checked_mul(task.rows * geometry.width.output * vectors, taps + 2);
  task.scratch_bytes = row_taps * int64_t{sizeof(std::byte*)};
  task.kernel = std::make_unique<PoolKernel<Function>>(geometry, op.count_include_pad, task, function);
  lowering.add_task(std::move(task));
}

/// Whether the windows overlap enough that separable pooling (vertical, then horizontal) is faster.
bool should_use_two_passes(const WindowGeometry& geometry) {
  constexpr double pass_cost_in_taps = 8;
  const auto rows = static_cast<double>(geometry.height.kernel);
  const auto columns = static_cast<double>(geometry.width.kernel);
  const double inputs_per_output =
      static_cast<double>(geometry.width.input) / static_cast<double>(geometry.width.output);
  return rows * inputs_per_output + columns + pass_cost_in_taps < rows * columns && geometry.width.input > 0;
}

void lower_pool(const ShapedNode& node, Lowering& lowering) {
  const auto& op = *node.node->op.as<ops::Pool>();
  const kernels::PoolFunction function =
      select_pool_function(op, lowering.type(node.inputs[0]).dtype, lowering.kernels());
  if (!function) return lowering.add_reference_task(node);
  const auto pool = [function](kernels::PoolParams& run, float divisor) {
    run.scale = 1 / divisor;
    function(run);
  };
  const WindowGeometry geometry = get_pool_geometry(op, lowering.shape(node.inputs[0]));
  const auto is_global = [](const ops::WindowAxis& axis) {
    return axis.output == 1 && axis.pad_begin == 0 && axis.dilation == 1 && axis.kernel == axis.input;
  };
  const BufferView x = lowering.input(node.inputs[0]);
  if (x.dtype == DataType::float32 && x.layout.rank() == 4 && is_global(geometry.height) && is_global(geometry.width)) {
    const kernels::ReduceKernels& reduce_kernels = lowering.kernels().reduce;
    const auto get_output = [&](const Shape& shape) { return lowering.output(node.outputs[0], shape); };
    return add_global_pool_tasks(op.kind == ops::PoolKind::max ? reduce_kernels.max : reduce_kernels.mean, x,
                                 get_output, lowering);
  }
  const WindowViews views = get_pool_views(node, geometry, lowering);
  if (!should_use_two_passes(geometry)) return add_pool_task(op, geometry, views, lowering, pool);
  WindowGeometry vertical = geometry;
  vertical.width = {.input = geometry.width.input, .output = geometry.width.input};
  WindowGeometry horizontal = geometry;
  horizontal.height = {.input = geometry.height.output, .output = geometry.height.output};
  const BufferView intermediate = lowering.allocate_temporary(views.input.dtype, vertical.output_shape());
  add_pool_task(op, vertical, {views.input, std::nullopt, intermediate}, lowering, pool);
  add_pool_task(op, horizontal, {intermediate, std::nullopt, views.output}, lowering, pool);
}

void lower_quantized_average_pool(const ShapedNode& node, Lowering& lowering) {
  const auto& quantized = *node.node->op.as<ops::Quantized>();
  const TensorType& x = lowering.type(node.inputs[0]);
  const auto [multipliers, zero_point, low, high] = quantized.compute_requantization(Inputs(lowering.operands(node)));
  const kernels::QuantizedAveragePoolParams average{
      .input = x.dtype,
      .zero_point = x.quantization->zero_points[0],
      .requantizer = {nullptr, quantized.output.dtype, zero_point, low, high}};
  const auto& op = *quantized.op.as<ops::Pool>();
  const WindowGeometry geometry = get_pool_geometry(op, x.shape);
  add_pool_task(op, geometry, get_pool_views(node, geometry, lowering), lowering,
                [average, multiplier = multipliers[0], pool = lowering.kernels().int8.average_pool](
                    const kernels::PoolParams& run, float divisor) {
                  kernels::QuantizedAveragePoolParams arguments = average;
                  arguments.divisor = divisor;
                  arguments.requantizer.multipliers = &multiplier;
                  pool(run, arguments);
                });
}

bool supports_quantized_average_pool(const Node& node) {
  const auto* quantized = node.op.as<ops::Quantized>();
  const auto* op = quantized ? quantized->op.as<ops::Pool>() : nullptr;
  return op && op->kernel.size() <= 2 &&
         is_supported_quantized_type(ops::QuantizedType::from_type(node.inputs[0]->type)) &&
         is_supported_quantized_type(quantized->output) &&
         checked_product(op->kernel) <= int64_t{1} << (24 - 8 * size_of(node.inputs[0]->type.dtype));
}

bool supports_pool(const Node& node) {
  const auto* op = node.op.as<ops::Pool>();
  return op && select_pool_function(*op, node.inputs[0]->type.dtype, *kernels::get_supported_kernels().front());
}

}  // namespace

extern constinit const KernelRegistration pool_registration = {supports_pool, make_stateless_op_kernel<lower_pool>};
extern constinit const KernelRegistration quantized_average_pool_registration = {
    supports_quantized_average_pool, make_stateless_op_kernel<lower_quantized_average_pool>};

}  // namespace intarsia::cpu
