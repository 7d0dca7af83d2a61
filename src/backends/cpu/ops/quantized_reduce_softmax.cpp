#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "backends/cpu/fused_elementwise.h"
#include "backends/cpu/quantized_type.h"
#include "backends/cpu/reduction_task.h"
#include "ir/shapes.h"
#include "ops/nn/softmax.h"
#include "ops/quantization/quantized.h"
#include "ops/reduction/reduce.h"

/// Sum, mean and softmax on quantized values, as ops::Quantized defines them.
namespace intarsia::cpu {
namespace {

ElementwiseKernel make_requantize_kernel(const ShapedNode& node, const Lowering& lowering) {
  const auto& op = *node.node->op.as<ops::Quantized>();
  const auto [multipliers, zero_point, low, high] = op.compute_requantization(Inputs(lowering.operands(node)));
  return {.fn = lowering.kernels().quantization.select_requantize(op.output.dtype),
          .parameters = {.alpha = multipliers[0], .low = low, .high = high, .zero_point = zero_point}};
}

void lower_quantized_reduce(const ShapedNode& node, Lowering& lowering) {
  const auto& reduce = *node.node->op.as<ops::Quantized>()->op.as<ops::Reduce>();
  const TensorType& x = lowering.type(node.inputs[0]);
  const TensorType& y = lowering.type(node.outputs[0]);
  const auto* function = lowering.kernels().reduce.select_quantized_sum(x.dtype, reduce.kind == ops::ReduceKind::mean);
  const int64_t length = x.element_count() / y.element_count();
  if (!function || length == 0 || length > INT32_MAX >> (8 * size_of(x.dtype)))
    return lowering.add_reference_task(node);

  const BufferView accumulators = lowering.allocate_temporary(DataType::float32, y.shape);
  add_reduction_task(
      {.name = "reduce", .function = *function, .zero_point = x.quantization->zero_points[0]},
      *reduce.get_reduced_axes(Inputs(lowering.operands(node))), lowering.input(node.inputs[0]),
      [&](const Shape& shape) { return reshape_view(accumulators, shape); }, lowering);
  FusedElementwise fused;
  const FusedElementwise::Value operand = fused.add_input(accumulators);
  fused.add_output(fused.add_op(make_requantize_kernel(node, lowering), {&operand, 1}, y.dtype),
                   lowering.output(node.outputs[0], y.shape));
  lowering.add_task(std::move(fused).make_task(lowering.kernels()));
}

/// Calls `body(i)` for i in [0, count), in loops with a constant trip count that compilers auto-vectorize.
template <typename Body>
void for_each_batched(int64_t count, const Body& body) {
  constexpr int64_t batch = 16;
  int64_t first = 0;
  for (; first + batch <= count; first += batch) {
    for (int64_t i = 0; i < batch; ++i) body(first + i);
  }
  for (; first < count; ++first) body(first);
}

/// Computes in double precision, in the same order on every instruction set. For 8-bit inputs, exp(x - max) comes from
/// a 256-entry lookup table.
class QuantizedSoftmaxOpKernel final : public OpKernel {
 public:
  QuantizedSoftmaxOpKernel(const Node& node, const kernels::Kernels& /*kernels*/)
      : scale_(node.inputs[0]->type.quantization->scales[0]) {
    for (size_t distance = 0; distance < exp_table_.size(); ++distance) exp_table_[distance] = compute_exp(distance);
  }

  void lower(const ShapedNode& node, Lowering& lowering) const override {
    const TensorType& x = lowering.type(node.inputs[0]);
    const int64_t axis = normalize_axis(node.node->op.as<ops::Quantized>()->op.as<ops::Softmax>()->axis, x.rank());
    std::vector<int64_t> order(x.rank());
    std::iota(order.begin(), order.end(), 0);
    std::swap(order[axis], order.back());
    BufferView view = lowering.input(node.inputs[0]);
    view.layout = view.layout.permute_axes(order);
    const Shape rows = get_row_shape(view.layout.shape);
    Task task{.name = "softmax",
              .inputs = {lowering.ensure_layout(view, rows)},
              .rows = rows[0],
              .cycles = 6 * x.element_count(),
              .scratch_bytes = rows[2] * int64_t{sizeof(double) + sizeof(float)},
              .is_row_wise = true};
    if (axis == x.rank() - 1) {
      task.outputs = {lowering.output(node.outputs[0], rows)};
    } else {
      view = lowering.allocate_temporary(lowering.type(node.outputs[0]).dtype, view.layout.shape);
      task.outputs = {reshape_view(view, rows)};
      lowering.set_view(node.outputs[0], {view.buffer, view.dtype, view.layout.permute_axes(order)});
    }
    const auto softmax_fn = x.dtype == DataType::int8    ? &QuantizedSoftmaxOpKernel::compute_softmax<int8_t>
                            : x.dtype == DataType::uint8 ? &QuantizedSoftmaxOpKernel::compute_softmax<uint8_t>
                            : x.dtype == DataType::int16 ? &QuantizedSoftmaxOpKernel::compute_softmax<int16_t>
                                                         : &QuantizedSoftmaxOpKernel::compute_softmax<uint16_t>;
    task.kernel = make_kernel(
        [this, softmax_fn, pixels = RowReduceIterator(task.inputs[0].layout, task.outputs[0].layout),
         requantize = make_requantize_kernel(node, lowering), x_size = size_of(x.dtype),
         y_size = size_of(task.outputs[0].dtype)](const KernelArgs& args, Range range, Range /*column_blocks*/) {
          pixels.for_each(args, range, [&](const kernels::ReduceParams& params) {
            for (int64_t i = 0; i < params.count; ++i) {
              const float* probabilities =
                  (this->*softmax_fn)(params.x + i * params.x_stride * x_size, params.length, args.scratch<double>());
              requantize.fn(reinterpret_cast<const std::byte*>(probabilities), nullptr, nullptr,
                            params.y + i * params.y_stride * y_size, params.length, requantize.parameters);
            }
          });
        });
    lowering.add_task(std::move(task));
  }

 private:
  double compute_exp(int64_t distance) const { return std::exp(-scale_ * static_cast<double>(distance)); }

  /// Computes the softmax of `row`. Returns floats that are stored in `scratch` after the exponentials.
  template <typename T>
  const float* compute_softmax(const std::byte* row, int64_t length, double* scratch) const {
    const std::span x(reinterpret_cast<const T*>(row), length);
    T row_max = x[0];
    for_each_batched(length, [&](int64_t i) { row_max = std::max(row_max, x[i]); });
    double partial_sums[4] = {};
    for_each_batched(length, [&](int64_t i) {
      scratch[i] = sizeof(T) == 1 ? exp_table_[row_max - x[i]] : compute_exp(row_max - x[i]);
    });
    int64_t next = 0;
    for (; next + 4 <= length; next += 4) {
      for (int64_t i = 0; i < 4; ++i) partial_sums[i] += scratch[next + i];
    }
    const double inverse_sum =
        1 / std::accumulate(scratch + next, scratch + length,
                            partial_sums[0] + partial_sums[1] + partial_sums[2] + partial_sums[3]);
    auto* result = reinterpret_cast<float*>(scratch + length);
    for_each_batched(length, [&](int64_t i) { result[i] = static_cast<float>(scratch[i] * inverse_sum); });
    return result;
  }

  double scale_;
  std::array<double, 256> exp_table_;
};

/// Returns the operator inside a Quantized node whose output type the requantize kernels support, or null.
template <typename Inner>
const Inner* get_requantized_op(const Node& node) {
  const auto* op = node.op.as<ops::Quantized>();
  return op && is_supported_quantized_type(op->output) ? op->op.as<Inner>() : nullptr;
}

bool supports_quantized_reduce(const Node& node) {
  const auto* reduce = get_requantized_op<ops::Reduce>(node);
  return reduce && (reduce->kind == ops::ReduceKind::sum || reduce->kind == ops::ReduceKind::mean);
}

bool supports_quantized_softmax(const Node& node) {
  const auto* softmax = get_requantized_op<ops::Softmax>(node);
  const Quantization* input_quantization = softmax ? node.inputs[0]->type.quantization.get() : nullptr;
  return input_quantization && !softmax->log && input_quantization->scales[0] > 0;
}

}  // namespace

extern constinit const KernelRegistration quantized_reduce_registration = {
    supports_quantized_reduce, make_stateless_op_kernel<lower_quantized_reduce>};
extern constinit const KernelRegistration quantized_softmax_registration = {supports_quantized_softmax,
                                                                            make_op_kernel<QuantizedSoftmaxOpKernel>};

}  // namespace intarsia::cpu
