#include "ops/signal/dft.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "backends/cpu/lowering.h"
#include "backends/cpu/strided_copy.h"
#include "base/checked_math.h"
#include "kernels/fft/fft.h"

namespace intarsia::cpu {
namespace {

// Above this length, one signal per lane would not fit the L2 cache.
constexpr int64_t max_fft_length = 4096;

bool has_small_factors(int64_t length) {
  for (const int64_t prime : {2, 3, 5}) {
    while (length % prime == 0) length /= prime;
  }
  return length == 1;
}

/// Returns the first `count` roots of unity of `order`, as interleaved real and imaginary parts.
std::vector<float> compute_twiddles(int64_t order, int64_t count, bool inverse) {
  std::vector<float> roots;
  for (int64_t k = 0; k < count; ++k) {
    const double angle = (inverse ? 2 : -2) * std::numbers::pi * static_cast<double>(k) / static_cast<double>(order);
    roots.insert(roots.end(), {static_cast<float>(std::cos(angle)), static_cast<float>(std::sin(angle))});
  }
  return roots;
}

/// Both views are [groups, signals, samples, components]. A row is a group; a column block is one signal per lane.
class DftKernel final : public Kernel {
 public:
  DftKernel(const ops::Dft& op, int64_t length, const Layout& x, const Layout& y, const kernels::Kernels& kernels)
      : length_(length),
        is_half_length_(op.onesided && !op.inverse && x.shape[3] == 1 && length % 2 == 0),
        fft_params_{.length = is_half_length_ ? length / 2 : length,
                    .inverse = op.inverse,
                    .is_hermitian = op.inverse && op.onesided},
        transform_(kernels.fft.transform),
        lanes_(kernels.lanes),
        signal_count_(x.shape[1]),
        x_stride_(x.strides[1]),
        y_stride_(y.strides[1]),
        gather_(get_block_layout(x), get_interleaved_layout(x, is_half_length_ ? 1 : 2), sizeof(float), kernels),
        scatter_(get_interleaved_layout(y, 2), get_block_layout(y), sizeof(float), kernels),
        twiddles_(compute_twiddles(fft_params_.length, fft_params_.length, op.inverse)),
        real_twiddles_(compute_twiddles(length, is_half_length_ ? fft_params_.length : 0, op.inverse)) {
    fft_params_.twiddles = twiddles_.data();
    if (is_half_length_) fft_params_.real_twiddles = real_twiddles_.data();
  }

  int64_t scratch_bytes() const { return 2 * array_length() * int64_t{sizeof(float)}; }

  void run(const KernelArgs& args, Range rows, Range column_blocks) const override {
    const int64_t float_count = array_length();
    kernels::FftParams fft_params = fft_params_;
    fft_params.data = args.scratch<float>();
    fft_params.scratch = fft_params.data + float_count;
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      for (int64_t first = column_blocks.begin * lanes_; first < column_blocks.end * lanes_; first += lanes_) {
        const int64_t count = std::min(signal_count_ - first, lanes_);
        std::fill_n(fft_params.data, float_count, 0.0F);
        gather_.run(reinterpret_cast<const std::byte*>(args.input_rows(0).at<float>(row) + first * x_stride_),
                    args.scratch<std::byte>(), count);
        scatter_.run(reinterpret_cast<const std::byte*>(transform_(fft_params)),
                     reinterpret_cast<std::byte*>(args.output_rows().at<float>(row) + first * y_stride_), count);
      }
    }
  }

 private:
  int64_t array_length() const { return 2 * (fft_params_.length + 1) * lanes_; }
  Layout get_block_layout(const Layout& layout) const {
    return {{lanes_, std::min(layout.shape[2], length_), layout.shape[3]},
            {layout.strides.begin() + 1, layout.strides.end()}};
  }
  Layout get_interleaved_layout(const Layout& layout, int64_t components) const {
    return {get_block_layout(layout).shape, {1, components * lanes_, lanes_}};
  }

  int64_t length_;
  bool is_half_length_;  // Whether pairs of real samples are transformed as complex samples.
  kernels::FftParams fft_params_;
  const float* (*transform_)(const kernels::FftParams&);
  int64_t lanes_, signal_count_, x_stride_, y_stride_;
  StridedCopy gather_, scatter_;
  std::vector<float> twiddles_, real_twiddles_;
};

void lower_dft(const ShapedNode& node, Lowering& lowering) {
  const auto& op = *node.node->op.as<ops::Dft>();
  const TensorType& x = lowering.type(node.inputs[0]);
  const auto [axis, length] = op.resolve_axis_and_length(Inputs(lowering.operands(node)));
  if (x.dtype != DataType::float32 || x.element_count() == 0 || length > max_fft_length || !has_small_factors(length)) {
    return lowering.add_reference_task(node);
  }
  const int64_t outer = checked_product(std::span(x.shape).first(axis));
  const int64_t inner = x.element_count() / (outer * x.shape[axis] * x.shape.back());
  const auto get_signal_view = [&, transform_axis = axis](const Shape& shape, const auto& get_view) {
    BufferView view = get_view(Shape{outer, shape[transform_axis], inner, shape.back()});
    view.layout = view.layout.permute_axes(inner > 1 ? Shape{0, 2, 1, 3} : Shape{2, 0, 1, 3});
    return view;
  };
  Task task{
      .name = "dft",
      .inputs = {get_signal_view(x.shape, [&](const Shape& shape) { return lowering.input(node.inputs[0], shape); })},
      .outputs = {get_signal_view(lowering.shape(node.outputs[0]),
                                  [&](const Shape& shape) { return lowering.output(node.outputs[0], shape); })}};
  const Layout& signals = task.inputs[0].layout;
  task.rows = signals.shape[0];
  task.column_blocks = ceil_div(signals.shape[1], lowering.kernels().lanes);
  task.cycles = task.rows * task.column_blocks * length * 40;
  auto kernel = std::make_unique<DftKernel>(op, length, signals, task.outputs[0].layout, lowering.kernels());
  task.scratch_bytes = kernel->scratch_bytes();
  task.kernel = std::move(kernel);
  lowering.add_task(std::move(task));
}

bool supports_dft(const Node& node) {
  return node.op.as<ops::Dft>() && node.inputs[0]->type.dtype == DataType::float32;
}

}  // namespace

extern constinit const KernelRegistration dft_registration = {supports_dft, make_stateless_op_kernel<lower_dft>};

}  // namespace intarsia::cpu
