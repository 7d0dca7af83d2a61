#include "ops/nn/conv_transpose.h"

#include <algorithm>
#include <array>

#include "backends/cpu/conv/conv_operands.h"
#include "backends/cpu/conv/depthwise.h"
#include "backends/cpu/conv/int8_depthwise.h"
#include "backends/cpu/conv/polyphase.h"
#include "backends/cpu/gemm/implicit_gemm.h"
#include "backends/cpu/gemm/int8_epilogue.h"
#include "backends/cpu/gemm/int8_implicit_gemm.h"
#include "base/error.h"

namespace intarsia::cpu {
namespace {

constexpr int64_t max_phases = 256;
// Each such image needs one task per phase, which uses far more memory than a small image.
constexpr int64_t max_separate_images = 1 << 16;

std::array<ops::WindowAxis, 2> get_declared_plane_axes(const ops::ConvTranspose& op, const Shape& filter) {
  const auto kernel = std::span(filter).subspan(2);
  return get_2d_axes(op.window.get_explicit_axes(Shape(kernel.size(), free_dim), kernel));
}

/// Whether to merge all width phases into one: true if that wastes no taps, or fills otherwise mostly unused lanes.
bool should_merge_width_phases(const ops::ConvTranspose& op, const ops::WindowAxis& width, int64_t output_channels) {
  return op.groups == 1 && width.dilation == 1 && width.stride <= width.kernel &&
         (width.kernel == width.stride || output_channels <= 8);
}

/// Merged phases repeat the output channels, so the bias is tiled to `columns`.
template <typename T>
std::vector<T> tile_bias(const std::vector<T>& bias, int64_t columns) {
  std::vector<T> tiled(columns);
  for (int64_t column = 0; column < columns; ++column) tiled[column] = bias[column % bias.size()];
  return tiled;
}

class ConvTransposeOpKernel final : public OpKernel {
 public:
  ConvTransposeOpKernel(const Node& node, const kernels::Kernels& kernels, PackedWeightCache* weight_cache)
      : op_(*ops::unwrap_quantized(node.op).as<ops::ConvTranspose>()),
        filter_shape_(node.inputs[1]->type.shape),
        output_channels_(filter_shape_[1] * op_.groups),
        kernels_(kernels),
        activation_node_(find_fusable_activation(node)),
        activation_(activation_node_ ? std::optional(*activation_node_->op.as<ops::Unary>()) : std::nullopt, kernels),
        no_activation_(std::nullopt, kernels) {
    const auto axes = get_declared_plane_axes(op_, filter_shape_);
    for (const Phase& vertical : split_into_phases(axes[0], false)) {
      for (const Phase& horizontal :
           split_into_phases(axes[1], should_merge_width_phases(op_, axes[1], output_channels_))) {
        pack_phase(node, axes, weight_cache, phase_convs_.emplace_back(PhaseConv{{vertical, horizontal}}));
      }
    }
  }

  bool has_packed(size_t input) const override { return input > 0; }

  void lower(const ShapedNode& node, Lowering& lowering) const override {
    const Shape& x = lowering.shape(node.inputs[0]);
    const auto axes = get_2d_axes(op_.resolve_axes(x, filter_shape_));
    TensorId result = node.outputs[0];
    const bool fuses_activation = lowering.next_node() && lowering.next_node()->node == activation_node_;
    if (fuses_activation) {
      result = lowering.next_node()->outputs[0];
      lowering.consume_next_node();
    }
    const Shape image = {x[0], axes[0].input, axes[1].input, x.back()};
    const BufferView input = reshape_view(lowering.input(node.inputs[0], {x[0] * image[1], image[2], image[3]}), image);
    const BufferView output = allocate_output(result, axes, lowering);
    for (const PhaseConv& phase_conv : phase_convs_)
      add_phase_tasks(phase_conv, axes, input, output, fuses_activation ? activation_ : no_activation_, lowering);
  }

 private:
  struct PhaseConv {
    Phase phases[2];
    std::optional<PackedMatrix> dense;
    std::optional<DepthwiseWeights> depthwise;
    std::unique_ptr<PackedInt8Weights> integer;
  };

  static const Node* find_fusable_activation(const Node& node) {
    const Node* consumer = node.op.as<ops::Quantized>() ? nullptr : node.outputs[0]->get_single_user();
    return consumer && consumer->op.as<ops::Unary>() && consumer->outputs[0]->type.dtype == DataType::float32 ? consumer
                                                                                                              : nullptr;
  }

  /// Returns the weights of `phase_conv` as a convolution filter, with output channels last. `get_padding(column)`
  /// supplies the value of a tap that the phase does not have.
  template <typename Weight, typename GetPadding>
  std::vector<Weight> extract_phase_weights(const PhaseConv& phase_conv, const std::array<ops::WindowAxis, 2>& axes,
                                            ConstTensorRef filter, const GetPadding& get_padding) const {
    const auto& [vertical, horizontal] = phase_conv.phases;
    const int64_t channels = filter_shape_[0] / op_.groups;
    const int64_t taps = vertical.taps * horizontal.taps;
    std::vector<Weight> weights(channels * taps * horizontal.residues * output_channels_);
    for (int64_t r = 0; r < horizontal.residues; ++r) {
      for (int64_t tap = 0; tap < taps; ++tap) {
        const int64_t y = vertical.get_source_tap(axes[0], 0, tap / horizontal.taps);
        const int64_t x = horizontal.get_source_tap(axes[1], r, tap % horizontal.taps);
        for (int64_t c = 0; c < filter_shape_[0]; ++c) {
          Weight* row = &weights[((c % channels * taps + tap) * horizontal.residues + r) * output_channels_ +
                                 c / channels * filter_shape_[1]];
          for (int64_t o = 0; o < filter_shape_[1]; ++o) {
            row[o] = y < 0 || x < 0
                         ? get_padding(o)
                         : filter.load<Weight>(((c * filter_shape_[1] + o) * axes[0].kernel + y) * axes[1].kernel + x);
          }
        }
      }
    }
    return weights;
  }

  void pack_phase(const Node& node, const std::array<ops::WindowAxis, 2>& axes, PackedWeightCache* weight_cache,
                  PhaseConv& phase_conv) const {
    const auto& [vertical, horizontal] = phase_conv.phases;
    const ConstTensorRef filter = node.inputs[1]->constant->ref();
    const int64_t channels = filter_shape_[0] / op_.groups;
    const int64_t taps = vertical.taps * horizontal.taps;
    const int64_t columns = horizontal.residues * output_channels_;
    const bool depthwise = op_.groups > 1 && channels == 1 && filter_shape_[1] == 1;
    WeightSource source{.k = channels * taps,
                        .k_stride = columns,
                        .n = columns,
                        .taps = taps,
                        .groups = op_.groups,
                        .contiguous_k = channels * (op_.groups == 1 && horizontal.dilation == 1 ? horizontal.taps : 1),
                        .cache = weight_cache};
    if (node.op.as<ops::Quantized>()) {
      const std::vector<int32_t>& zero_points = filter.type().quantization->zero_points;
      const auto weights = extract_phase_weights<uint8_t>(phase_conv, axes, filter, [&](int64_t o) {
        return static_cast<uint8_t>(zero_points[o % zero_points.size()]);
      });
      source.data = reinterpret_cast<const std::byte*>(weights.data());
      Int8GemmSource quantized(node, source);
      quantized.bias = tile_bias(quantized.bias, columns);
      phase_conv.integer = depthwise && taps <= Int8Epilogue::wide_block_k
                               ? pack_int8_depthwise(quantized, vertical.window(), horizontal.window(), kernels_)
                               : pack_int8_implicit_gemm(quantized, kernels_);
      return;
    }
    const auto weights =
        extract_phase_weights<float>(phase_conv, axes, filter, [](int64_t /*column*/) { return 0.0F; });
    const std::vector<double> bias_values =
        node.input(2) ? node.inputs[2]->constant->ref().to_doubles() : std::vector<double>{0};
    const std::vector<float> bias = tile_bias(std::vector<float>(bias_values.begin(), bias_values.end()), columns);
    source.data = reinterpret_cast<const std::byte*>(weights.data());
    source.bias = reinterpret_cast<const std::byte*>(bias.data());
    if (depthwise) {
      phase_conv.depthwise.emplace(source, kernels_);
    } else {
      phase_conv.dense.emplace(source, kernels_);
    }
  }

  /// Returns the output as NHWC, with margins for the outputs that the phases compute out of bounds.
  BufferView allocate_output(TensorId result, const std::array<ops::WindowAxis, 2>& axes, Lowering& lowering) const {
    const Shape& shape = lowering.shape(result);
    const Shape image = {shape[0], axes[0].output, axes[1].output, output_channels_};
    Shape padded_shape = image;
    int64_t margins[2] = {};
    for (const size_t axis : {0, 1}) {
      for (const PhaseConv& phase_conv : phase_convs_) {
        const ResolvedPhase bounds(phase_conv.phases[axis], axes[axis]);
        margins[axis] = std::max(margins[axis], -bounds.first);
        padded_shape[axis + 1] = std::max(padded_shape[axis + 1], bounds.end);
      }
      padded_shape[axis + 1] += margins[axis];
    }
    if (padded_shape == image) {
      // Merged phases write several pixels contiguously.
      const bool has_merged_phases = phase_convs_[0].phases[1].residues > 1;
      return reshape_view(
          lowering.output(result, has_merged_phases ? Shape{image[0], image[1], image[2] * output_channels_} : image),
          image);
    }
    BufferView view = lowering.allocate_temporary(lowering.type(result).dtype, padded_shape);
    view.layout = view.layout.slice_axis(1, margins[0], image[1]).slice_axis(2, margins[1], image[2]);
    lowering.set_view(result, reshape_view(view, shape));
    view.layout.strides = Layout::make_dense(padded_shape).strides;
    return view;
  }

  void add_phase_tasks(const PhaseConv& phase_conv, const std::array<ops::WindowAxis, 2>& axes, const BufferView& input,
                       BufferView output, const Activation& activation, Lowering& lowering) const {
    const ResolvedPhase vertical(phase_conv.phases[0], axes[0]);
    const ResolvedPhase horizontal(phase_conv.phases[1], axes[1]);
    if (vertical.window.output == 0 || horizontal.window.output == 0) return;
    output.layout = output.layout.slice_axis(1, vertical.first, vertical.window.output, axes[0].stride)
                        .slice_axis(2, horizontal.first, horizontal.window.output, axes[1].stride);
    output.layout.shape[3] *= phase_conv.phases[1].residues;
    const int64_t images = input.layout.shape[0];
    WindowGeometry conv{images,           vertical.window,        horizontal.window,
                        filter_shape_[0], output.layout.shape[3], op_.groups};
    // Images run one at a time if the phase's row stride is not uniform across the batch.
    if (!output.layout.try_reshape(conv.output_shape())) conv.batch_size = 1;
    if (images / conv.batch_size > max_separate_images) {
      fail(ErrorCode::resource_exhausted, "batch size must be at most {} for these strides, got {}; split the batch",
           max_separate_images, images);
    }
    for (int64_t image = 0; image < images; image += conv.batch_size) {
      const auto get_batch_view = [&](const BufferView& view, const Shape& shape) {
        BufferView batch_view =
            reshape_view({view.buffer, view.dtype, view.layout.slice_axis(0, image, conv.batch_size)}, shape);
        batch_view.layout.strides[2] = 1;
        return batch_view;
      };
      const WindowViews views{get_batch_view(input, conv.input_shape()), std::nullopt,
                              get_batch_view(output, conv.output_shape())};
      lowering.add_task(phase_conv.integer ? phase_conv.integer->make_task(conv, views)
                        : phase_conv.dense
                            ? make_implicit_gemm_task(conv, views, *phase_conv.dense, activation, kernels_)
                            : make_depthwise_task(conv, views, *phase_conv.depthwise, activation, kernels_));
    }
  }

  const ops::ConvTranspose& op_;
  Shape filter_shape_;
  int64_t output_channels_;
  const kernels::Kernels& kernels_;
  const Node* activation_node_;  // A fusable activation, or null.
  Activation activation_;
  Activation no_activation_;
  std::vector<PhaseConv> phase_convs_;
};

bool supports_conv_transpose(const Node& node) {
  const auto* op = ops::unwrap_quantized(node.op).as<ops::ConvTranspose>();
  if (!op || !has_packable_filter(node, op->window)) return false;
  const Value& filter = *node.inputs[1];
  const bool has_integer_kernels =
      Int8GemmSource::is_supported(node) && filter.type.element_count() <= Int8GemmSource::max_k;
  if (!has_integer_kernels && filter.type.dtype != DataType::float32) return false;
  const auto [height, width] = get_declared_plane_axes(*op, filter.type.shape);
  const bool has_merged_phases = should_merge_width_phases(*op, width, filter.type.shape[1]);
  return height.stride <= max_phases / (has_merged_phases ? 1 : width.stride);
}

}  // namespace

extern constinit const KernelRegistration conv_transpose_registration = {supports_conv_transpose,
                                                                         make_op_kernel<ConvTransposeOpKernel>};

}  // namespace intarsia::cpu
