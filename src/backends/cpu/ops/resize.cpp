#include "ops/vision/resize.h"

#include <algorithm>
#include <utility>

#include "backends/cpu/lowering.h"
#include "base/checked_math.h"
#include "kernels/copy/copy.h"
#include "kernels/resize/resize.h"

namespace intarsia::cpu {
namespace {

using Sampling = std::optional<ops::ResizeAxis>;

/// The tables that kernels::ShuffleInterpolateParams refers to.
struct ShuffleTables {
  std::vector<int64_t> starts;
  std::vector<int32_t> lane_indices;
  std::vector<float> weights;

  /// Returns nullopt if one output vector reads a range wider than `lanes` of the input's `row_size` elements.
  static std::optional<ShuffleTables> build(const ops::ResizeAxis& horizontal, int64_t channels, int64_t row_size,
                                            int64_t lanes) {
    ShuffleTables tables;
    const int64_t count = std::ssize(horizontal.indices) / horizontal.taps * channels;
    std::vector<int64_t> sources(lanes);
    for (int64_t first = 0; first < count; first += lanes) {
      for (int64_t tap = 0; tap < horizontal.taps; ++tap) {
        for (int64_t lane = 0; lane < lanes; ++lane) {
          const int64_t element = std::min(first + lane, count - 1);
          const int64_t entry = element / channels * horizontal.taps + tap;
          sources[lane] = horizontal.indices[entry] * channels + element % channels;
          tables.weights.push_back(static_cast<float>(horizontal.weights[entry]));
        }
        const int64_t start = std::min(std::ranges::min(sources), std::max<int64_t>(row_size - lanes, 0));
        if (std::ranges::max(sources) - start >= lanes) return std::nullopt;
        tables.starts.push_back(start);
        for (const int64_t source : sources) tables.lane_indices.push_back(static_cast<int32_t>(source - start));
      }
    }
    return tables;
  }
};

/// Resamples two adjacent axes; a null `vertical` or `horizontal` leaves that axis unchanged. Maps [N x H, W x C] to [N
/// x H', W', C]. Rows are interpolated first, into scratch.
class ResizeKernel final : public Kernel {
 public:
  ResizeKernel(const ops::ResizeAxis* vertical, const ops::ResizeAxis* horizontal, int64_t input_height,
               const Task& task, bool nearest, const kernels::Kernels& kernels)
      : kernels_(kernels),
        is_nearest_(nearest),
        element_size_(size_of(task.inputs[0].dtype)),
        input_row_size_(task.inputs[0].layout.shape[1]),
        width_(task.outputs[0].layout.shape[1]),
        channels_(task.outputs[0].layout.shape[2]),
        pixel_stride_(task.outputs[0].layout.strides[1]) {
    if (vertical) {
      row_taps_ = vertical->taps;
      input_height_ = input_height;
      output_height_ = std::ssize(vertical->indices) / row_taps_;
      source_rows_ = vertical->indices;
      row_weights_.assign(vertical->weights.begin(), vertical->weights.end());
    }
    if (horizontal) {
      column_taps_ = horizontal->taps;
      column_weights_.assign(horizontal->weights.begin(), horizontal->weights.end());
      column_offsets_ = horizontal->indices;
      for (int64_t& offset : column_offsets_) offset *= channels_ * element_size_;
      if (element_size_ == sizeof(float) && channels_ * 4 <= kernels.lanes && pixel_stride_ == channels_) {
        shuffle_tables_ = ShuffleTables::build(*horizontal, channels_, input_row_size_, kernels.lanes);
      }
    }
  }

  int64_t scratch_bytes() const {
    if (is_nearest_ || row_weights_.empty()) return 0;
    return offsets_bytes() + (column_weights_.empty() ? 0 : input_row_size_ * element_size_);
  }

  Range get_input_row_range(size_t /*input*/, Range rows) const override {
    return {get_image_first_row(rows.begin) + std::ranges::min(get_row_taps(rows.begin)),
            get_image_first_row(rows.end - 1) + std::ranges::max(get_row_taps(rows.end - 1)) + 1};
  }

  void run(const KernelArgs& args, Range rows, Range /*column_blocks*/) const override {
    const kernels::RowBuffer input = args.input_rows(0);
    const kernels::RowBuffer output = args.output_rows();
    int64_t top = get_image_first_row(rows.begin);
    for (int64_t row = rows.begin, y = row % output_height_; row < rows.end; ++row, ++y) {
      if (y == output_height_) {
        y = 0;
        top += input_height_;
      }
      const int64_t* taps = &source_rows_[y * row_taps_];
      const void* source_row = input.at<void>(top + taps[0]);
      if (!is_nearest_ && !row_weights_.empty()) {
        const auto* first = static_cast<const float*>(source_row);
        auto* offsets = args.scratch<int64_t>();
        for (int64_t tap = 0; tap < row_taps_; ++tap)
          offsets[tap] = (input.at<float>(top + taps[tap]) - first) * element_size_;
        float* interpolated = column_weights_.empty()
                                  ? output.at<float>(row)
                                  : reinterpret_cast<float*>(args.scratch<std::byte>() + offsets_bytes());
        kernels_.resize.interpolate(
            {first, offsets, &row_weights_[y * row_taps_], row_taps_, 1, input_row_size_, interpolated});
        if (column_weights_.empty()) continue;
        source_row = interpolated;
      }
      resample_row(source_row, output.at<std::byte>(row));
    }
  }

 private:
  void resample_row(const void* source_row, std::byte* target) const {
    if (shuffle_tables_) {
      kernels_.resize.interpolate_shuffled({static_cast<const float*>(source_row),
                                            std::min<int64_t>(input_row_size_, kernels_.lanes),
                                            shuffle_tables_->starts.data(), shuffle_tables_->lane_indices.data(),
                                            is_nearest_ ? nullptr : shuffle_tables_->weights.data(), column_taps_,
                                            width_ * channels_, reinterpret_cast<float*>(target)});
    } else if (is_nearest_) {
      kernels_.copy.gather(static_cast<const std::byte*>(source_row), target,
                           {column_offsets_.data(), width_, channels_ * element_size_, pixel_stride_ * element_size_});
    } else {
      kernels_.resize.interpolate({static_cast<const float*>(source_row), column_offsets_.data(),
                                   column_weights_.data(), column_taps_, width_, channels_,
                                   reinterpret_cast<float*>(target), pixel_stride_});
    }
  }

  int64_t offsets_bytes() const { return round_up(row_taps_ * int64_t{sizeof(int64_t)}, 64); }
  int64_t get_image_first_row(int64_t row) const { return row / output_height_ * input_height_; }
  std::span<const int64_t> get_row_taps(int64_t row) const {
    return std::span(source_rows_).subspan(row % output_height_ * row_taps_, row_taps_);
  }

  const kernels::Kernels& kernels_;
  bool is_nearest_;
  int64_t element_size_, input_row_size_, width_, channels_, pixel_stride_;
  // An unchanged vertical axis is treated as images of one row, and an unchanged horizontal axis as one pixel.
  int64_t input_height_ = 1, output_height_ = 1, row_taps_ = 1, column_taps_ = 1;
  std::vector<int64_t> source_rows_ = {0};
  std::vector<int64_t> column_offsets_ = {0};
  std::vector<float> row_weights_;
  std::vector<float> column_weights_;
  std::optional<ShuffleTables> shuffle_tables_;
};

bool can_resize(const ops::Resize& op, DataType dtype) {
  return op.coordinates != ops::ResizeCoordinates::tf_crop_and_resize &&
         (op.mode == ops::ResizeMode::nearest || dtype == DataType::float32);
}

/// One resampling pass. `width_axis` is the horizontal axis, and the axis before it is the vertical one.
struct ResizePass {
  int64_t width_axis;
  bool vertical;
  bool horizontal;
};

std::vector<ResizePass> plan_passes(std::span<const Sampling> samplings, const TensorType& x, const Shape& result) {
  std::vector<ResizePass> passes;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    if (!samplings[axis]) continue;
    if (axis == x.rank() - 1 || (x.rank() == 4 && axis == 2 && !samplings[3])) {
      passes.push_back({axis, false, true});
      continue;
    }
    const bool horizontal = samplings[++axis].has_value();
    // Copying pixels that are not a multiple of the vector size is slow, so do it before upsampling adds rows.
    const int64_t pixel_bytes = checked_product(std::span(x.shape).subspan(axis + 1)) * size_of(x.dtype);
    const bool horizontal_first =
        horizontal && result[axis - 1] >= 2 * x.shape[axis - 1] && pixel_bytes % 64 != 0 && pixel_bytes < 128;
    if (horizontal_first) passes.push_back({axis, false, true});
    passes.push_back({axis, true, horizontal && !horizontal_first});
  }
  return passes;
}

void lower_resize(const ShapedNode& node, Lowering& lowering) {
  const auto& op = *node.node->op.as<ops::Resize>();
  const TensorType& x = lowering.type(node.inputs[0]);
  if (!can_resize(op, x.dtype) || x.element_count() == 0) return lowering.add_reference_task(node);
  const Shape& result = lowering.shape(node.outputs[0]);
  const std::vector<Sampling> samplings = op.compute_sampling(Inputs(lowering.operands(node)));
  const std::vector<ResizePass> passes = plan_passes(samplings, x, result);
  BufferView view = lowering.input(node.inputs[0]);
  if (passes.empty()) return lowering.set_view(node.outputs[0], view);

  Shape shape = x.shape;
  for (const ResizePass& pass : passes) {
    const int64_t axis = pass.width_axis;
    const auto rows = [&] { return checked_product(std::span(shape).first(axis)); };
    const auto row_size = [&] { return checked_product(std::span(shape).subspan(axis)); };
    Task task{.name = "resize", .inputs = {lowering.ensure_layout(view, {rows(), row_size()})}, .is_row_wise = true};
    const int64_t input_height = pass.vertical ? std::exchange(shape[axis - 1], result[axis - 1]) : 1;
    if (pass.horizontal) shape[axis] = result[axis];
    const int64_t width = pass.horizontal ? shape[axis] : 1;
    const Shape output_shape = {rows(), width, row_size() / width};
    view = &pass == &passes.back() ? lowering.output(node.outputs[0], output_shape)
                                   : lowering.allocate_temporary(x.dtype, output_shape);
    task.outputs = {view};
    task.rows = output_shape[0];
    task.cycles = output_shape[0] * width * (2 + output_shape[2] * size_of(x.dtype) / 32);
    auto kernel = std::make_unique<ResizeKernel>(pass.vertical ? &*samplings[axis - 1] : nullptr,
                                                 pass.horizontal ? &*samplings[axis] : nullptr, input_height, task,
                                                 op.mode == ops::ResizeMode::nearest, lowering.kernels());
    task.scratch_bytes = kernel->scratch_bytes();
    task.kernel = std::move(kernel);
    lowering.add_task(std::move(task));
  }
}

bool supports_resize(const Node& node) {
  const auto* op = node.op.as<ops::Resize>();
  return op && can_resize(*op, node.inputs[0]->type.dtype);
}

}  // namespace

extern constinit const KernelRegistration resize_registration = {supports_resize,
                                                                 make_stateless_op_kernel<lower_resize>};

}  // namespace intarsia::cpu
