#include "ops/nn/conv.h"

#include <map>
#include <mutex>

#include "backends/cpu/conv/algorithm.h"
#include "backends/cpu/conv/conv_operands.h"
#include "backends/cpu/conv/depthwise.h"
#include "backends/cpu/gemm/epilogue.h"
#include "base/checked_math.h"

namespace intarsia::cpu {
namespace {

bool supports_conv(const Node& node) {
  const auto* op = node.op.as<ops::Conv>();
  return op && has_packable_filter(node, op->window) && node.inputs[1]->type.dtype == DataType::float32;
}

class ConvOpKernel final : public OpKernel {
 public:
  ConvOpKernel(const Node& node, const kernels::Kernels& kernels, PackedWeightCache* weight_cache)
      : op_(*node.op.as<ops::Conv>()),
        filter_shape_(node.inputs[1]->type.shape),
        kernels_(kernels),
        epilogue_(op_.activation, kernels) {
    const Operand bias = node.input(2) ? node.inputs[2]->operand() : Operand{};
    const WeightSource source =
        make_filter_source(filter_shape_, op_, node.inputs[1]->operand().data, bias.data).with_cache(weight_cache);

    // With a channel multiplier below the lane count, the depthwise kernel uses more lanes than a grouped GEMM.
    if (is_depthwise(filter_shape_, op_, kernels.lanes - 1)) {
      depthwise_.emplace(source, kernels);
    } else {
      select_algorithm(node.inputs[0]->type, source);
    }
  }

  bool has_packed(size_t input) const override { return (depthwise_ || algorithm_) && (input == 1 || input == 2); }

  void lower(const ShapedNode& node, Lowering& lowering) const override {
    const Shape& x = lowering.shape(node.inputs[0]);
    WindowGeometry conv = get_geometry(x);
    const BufferView input = depthwise_ ? lower_depthwise_input(node.inputs[0], conv, lowering)
                                        : lowering.input(node.inputs[0], conv.input_shape());

    Shape conv_shape = {x[0]};
    for (const ops::WindowAxis& axis : op_.resolve_axes(x, filter_shape_)) conv_shape.push_back(axis.output);
    conv_shape.push_back(conv.output_channels);
    epilogue_.lower(
        node, conv_shape, conv.output_shape(), lowering,
        [&](const std::optional<BufferView>& residual, const BufferView& output, const Activation& activation) {
          const WindowViews views{input, residual, output};
          if (depthwise_) return lowering.add_task(make_depthwise_task(conv, views, *depthwise_, activation, kernels_));
          const std::byte* bias = node.has_input(2) ? lowering.operand(node.inputs[2]).data : nullptr;
          const GemmAlgorithm& algorithm = algorithm_ ? *algorithm_ : select_conv_algorithm(conv, kernels_);
          const WeightSource source =
              make_filter_source(filter_shape_, op_, lowering.operand(node.inputs[1]).data, bias);
          lowering.add_task(get_packed_weights(algorithm, conv, source).make_task(conv, views, activation));
        });
  }

 private:
  WindowGeometry get_geometry(const Shape& x) const {
    // For a 1-D input, the depthwise kernel is fastest with a single row; the GEMM partitions best with a single
    // column.
    return make_conv_geometry(op_, x, filter_shape_, depthwise_.has_value());
  }

  /// Selects the algorithm at load time, so that the original filter can be released, unless the choice depends on an
  /// image size that is dynamic or very large.
  void select_algorithm(const TensorType& x, const WeightSource& source) {
    Shape shape = x.has_rank ? x.shape : Shape(filter_shape_.size(), free_dim);
    shape[0] = std::max<int64_t>(shape[0], 1);
    shape.back() = filter_shape_[1] * op_.groups;
    // The size has not been checked against any limit yet, and a very large one would overflow the estimates.
    constexpr int64_t max_estimated_elements = int64_t{1} << 30;
    if (checked_positive_product(shape) > max_estimated_elements) return;
    WindowGeometry conv = get_geometry(shape);
    const bool has_dynamic_size = conv.height.output == free_dim || conv.width.output == free_dim;
    for (ops::WindowAxis* axis : {&conv.height, &conv.width}) {
      if (axis->output == free_dim) axis->input = axis->output = default_dim_size;
    }
    const GemmAlgorithm& algorithm = select_conv_algorithm(conv, kernels_);
    if (has_dynamic_size && &algorithm != &implicit_gemm_algorithm && &algorithm != &inner_product_algorithm &&
        &algorithm != &bfloat16_algorithm)
      return;
    algorithm_ = &algorithm;
    get_packed_weights(algorithm, conv, source);
  }

  /// Returns the weights packed for `algorithm`, packing them on first use.
  const PackedF32Weights& get_packed_weights(const GemmAlgorithm& algorithm, const WindowGeometry& conv,
                                             const WeightSource& source) const {
    const std::lock_guard lock(packing_mutex_);
    std::unique_ptr<PackedF32Weights>& weights = packed_weights_[&algorithm];
    if (!weights) weights = algorithm.pack(conv, source, kernels_);
    return *weights;
  }

  const ops::Conv& op_;
  Shape filter_shape_;
  const kernels::Kernels& kernels_;
  Epilogue epilogue_;
  std::optional<DepthwiseWeights> depthwise_;
  const GemmAlgorithm* algorithm_ = nullptr;
  mutable std::mutex packing_mutex_;
  mutable std::map<const GemmAlgorithm*, std::unique_ptr<PackedF32Weights>> packed_weights_;
};

}  // namespace

extern constinit const KernelRegistration conv_registration = {supports_conv, make_op_kernel<ConvOpKernel>};

}  // namespace intarsia::cpu
