#include "backends/cpu/conv/conv_operands.h"
#include "backends/cpu/conv/int8_depthwise.h"
#include "backends/cpu/gemm/int8_epilogue.h"
#include "backends/cpu/gemm/int8_implicit_gemm.h"

namespace intarsia::cpu {
namespace {

bool supports_quantized_conv(const Node& node) {
  const auto* op = ops::unwrap_quantized(node.op).as<ops::Conv>();
  return op && Int8GemmSource::is_supported(node) && has_packable_filter(node, op->window) &&
         node.inputs[1]->type.element_count() / node.inputs[1]->type.shape[0] <= Int8GemmSource::max_k;
}

class QuantizedConvOpKernel final : public OpKernel {
 public:
  QuantizedConvOpKernel(const Node& node, const kernels::Kernels& kernels, PackedWeightCache* weight_cache)
      : op_(*ops::unwrap_quantized(node.op).as<ops::Conv>()), filter_shape_(node.inputs[1]->type.shape) {
    const Int8GemmSource source(
        node, make_filter_source(filter_shape_, op_, node.inputs[1]->operand().data, nullptr).with_cache(weight_cache));
    // Above this channel multiplier, replicating the input is slower than a grouped GEMM.
    constexpr int64_t max_channel_multiplier = 4;
    is_depthwise_ =
        is_depthwise(filter_shape_, op_, max_channel_multiplier) && source.layout.taps <= Int8Epilogue::wide_block_k;
    if (is_depthwise_) {
      const WindowGeometry dynamic_geometry = get_geometry(Shape(filter_shape_.size(), free_dim));
      weights_ = pack_int8_depthwise(source, dynamic_geometry.height, dynamic_geometry.width, kernels);
    } else {
      weights_ = pack_int8_implicit_gemm(source, kernels);
    }
  }

  bool has_packed(size_t input) const override { return input > 0; }

  void lower(const ShapedNode& node, Lowering& lowering) const override {
    WindowGeometry conv = get_geometry(lowering.shape(node.inputs[0]));
    BufferView input = is_depthwise_ ? lower_depthwise_input(node.inputs[0], conv, lowering)
                                     : lowering.input(node.inputs[0], conv.input_shape());
    if (is_depthwise_ && input.layout.strides[1] <= 0) {
      input = reshape_view(lowering.ensure_layout(input, {input.layout.element_count()}), conv.input_shape());
    }
    lowering.add_task(
        weights_->make_task(conv, {input, std::nullopt, lowering.output(node.outputs[0], conv.output_shape())}));
  }

 private:
  WindowGeometry get_geometry(const Shape& x) const {
    if (!is_depthwise_) return make_conv_geometry(op_, x, filter_shape_, false);
    // Depthwise weights are packed for the original axes, independent of the image size.
    return WindowGeometry::from_window(x, op_.resolve_axes(x, filter_shape_), filter_shape_[0], op_.groups);
  }

  const ops::Conv& op_;
  Shape filter_shape_;
  bool is_depthwise_;
  std::unique_ptr<PackedInt8Weights> weights_;
};

}  // namespace

extern constinit const KernelRegistration quantized_conv_registration = {supports_quantized_conv,
                                                                         make_op_kernel<QuantizedConvOpKernel>};

}  // namespace intarsia::cpu
