#include "ops/shape/pad.h"

#include <algorithm>

#include "backends/cpu/lowering.h"
#include "backends/cpu/strided_copy.h"

namespace intarsia::cpu {
namespace {

/// `count` indices of a padded axis, starting at `target`. They are copied from `source` with stride `step`, or filled
/// with the pad value if `is_fill`.
struct PadSegment {
  int64_t target;
  int64_t count;
  int64_t source;
  int64_t step;
  bool is_fill = false;

  int64_t get_source_index(int64_t index) const { return source + (index - target) * step; }
};

/// Returns the longest segment that starts at `index` of an axis of size `dim_size`. `index` may be out of bounds.
PadSegment get_segment_at(ops::PadMode mode, int64_t index, int64_t dim_size) {
  if (index >= 0 && index < dim_size) return {0, dim_size - index, index, 1};
  if (mode == ops::PadMode::constant || mode == ops::PadMode::edge || dim_size == 1) {
    return {0, index < 0 ? -index : INT64_MAX, index < 0 ? 0 : dim_size - 1, 0, mode == ops::PadMode::constant};
  }
  const int64_t repeated_ends = mode == ops::PadMode::symmetric ? 1 : 0;
  const int64_t period = mode == ops::PadMode::wrap ? dim_size : 2 * (dim_size - 1 + repeated_ends);
  const int64_t phase = (index % period + period) % period;
  if (phase < dim_size) return {0, dim_size - phase, phase, 1};
  return {0, period - phase, period - phase - repeated_ends, -1};
}

/// At least one element of the axis must remain after negative pads crop it.
std::vector<PadSegment> compute_segments(ops::PadMode mode, int64_t dim_size, int64_t before, int64_t after) {
  const int64_t cropped = std::max<int64_t>(-before, 0);
  const int64_t cropped_size = dim_size - cropped + std::min<int64_t>(after, 0);
  const int64_t padded = dim_size + before + after;
  std::vector<PadSegment> segments;
  for (int64_t target = 0; target < padded; target += segments.back().count) {
    const PadSegment next = get_segment_at(mode, target - std::max<int64_t>(before, 0), cropped_size);
    segments.push_back({target, std::min(next.count, padded - target), next.source + cropped, next.step, next.is_fill});
  }
  return segments;
}

/// Merges the segments of two adjacent axes into those of the flattened axis.
std::vector<PadSegment> merge_segments(const std::vector<PadSegment>& outer, const std::vector<PadSegment>& inner,
                                       int64_t dim_size) {
  const int64_t padded = inner.back().target + inner.back().count;
  const bool unchanged = inner.size() == 1 && padded == dim_size;
  std::vector<PadSegment> merged;
  for (const PadSegment& outer_segment : outer) {
    if (outer_segment.is_fill || (unchanged && outer_segment.step == 1)) {
      merged.push_back({outer_segment.target * padded, outer_segment.count * padded, outer_segment.source * dim_size,
                        outer_segment.step, outer_segment.is_fill});
      continue;
    }
    for (int64_t index = outer_segment.target; index < outer_segment.target + outer_segment.count; ++index) {
      for (const PadSegment& inner_segment : inner) {
        merged.push_back({index * padded + inner_segment.target, inner_segment.count,
                          outer_segment.get_source_index(index) * dim_size + inner_segment.source, inner_segment.step,
                          inner_segment.is_fill});
      }
    }
  }
  return merged;
}

/// Pads [rows, pixels, channels]. The optional input 1 is the pad value.
class PadKernel final : public Kernel {
 public:
  PadKernel(std::vector<PadSegment> rows, const std::vector<PadSegment>& pixels,
            const std::vector<PadSegment>& channels, const Task& task, const kernels::Kernels& kernels)
      : row_segments_(std::move(rows)), has_value_(task.inputs.size() > 1) {
    const Layout& x = task.inputs[0].layout;
    const Layout& y = task.outputs[0].layout;
    const int64_t size = size_of(task.inputs[0].dtype);
    const auto make_copy_op = [&](const PadSegment& pixel_segment, const PadSegment& channel_segment) {
      const bool is_fill = pixel_segment.is_fill || channel_segment.is_fill;
      const Shape shape = {y.shape[0], pixel_segment.count, channel_segment.count};
      Layout from{shape, {x.strides[0], x.strides[1] * pixel_segment.step, x.strides[2] * channel_segment.step}};
      if (is_fill) from.strides = {0, 0, 0};
      return CopyOp{{from, {shape, y.strides}, size, kernels},
                    (pixel_segment.source * x.strides[1] + channel_segment.source * x.strides[2]) * size,
                    (pixel_segment.target * y.strides[1] + channel_segment.target * y.strides[2]) * size,
                    is_fill};
    };
    const PadSegment all_channels{0, y.shape[2], 0, 0, true};
    row_fill_.push_back(make_copy_op({0, y.shape[1], 0, 0, true}, all_channels));
    for (const PadSegment& pixel_segment : pixels) {
      for (const PadSegment& channel_segment :
           pixel_segment.is_fill ? std::span(&all_channels, 1) : std::span(channels)) {
        row_copies_.push_back(make_copy_op(pixel_segment, channel_segment));
      }
    }
    // A fill segment reads an empty range, located at the current read index.
    int64_t read_index = 0;
    for (PadSegment& segment : row_segments_) {
      if (segment.is_fill) {
        segment.source = read_index;
        continue;
      }
      has_monotonic_reads_ &= segment.step >= 0 && segment.source + 1 >= read_index;
      read_index = segment.get_source_index(segment.target + segment.count - 1) + 1;
    }
  }

  bool has_monotonic_reads() const { return has_monotonic_reads_; }

  Range get_input_row_range(size_t /*input*/, Range rows) const override {
    const PadSegment& last = *find_segment(rows.end - 1);
    return {find_segment(rows.begin)->get_source_index(rows.begin),
            last.get_source_index(rows.end - 1) + (last.is_fill ? 0 : 1)};
  }

  void run(const KernelArgs& args, Range rows, Range /*column_blocks*/) const override {
    const kernels::RowBuffer input = args.input_rows(0);
    const kernels::RowBuffer output = args.output_rows();
    const uint64_t zero = 0;
    const std::byte* value = has_value_ ? args.input<std::byte>(1) : reinterpret_cast<const std::byte*>(&zero);
    const PadSegment* segment = find_segment(rows.begin);
    for (int64_t row = rows.begin, count = 0; row < rows.end; row += count) {
      if (row == segment->target + segment->count) ++segment;
      const int64_t source = segment->get_source_index(row);
      count = output.get_contiguous_end(row, std::min(rows.end, segment->target + segment->count)) - row;
      if (!segment->is_fill) count = segment->step == 1 ? input.get_contiguous_end(source, source + count) - source : 1;
      for (const CopyOp& copy_op : segment->is_fill ? row_fill_ : row_copies_) {
        copy_op.copy.run(copy_op.is_fill ? value : input.at<std::byte>(source) + copy_op.source_offset_bytes,
                         output.at<std::byte>(row) + copy_op.target_offset_bytes, count);
      }
    }
  }

 private:
  struct CopyOp {
    StridedCopy copy;
    int64_t source_offset_bytes;
    int64_t target_offset_bytes;
    bool is_fill;
  };

  const PadSegment* find_segment(int64_t row) const {
    return &*(std::ranges::upper_bound(row_segments_, row, {}, &PadSegment::target) - 1);
  }

  std::vector<PadSegment> row_segments_;
  std::vector<CopyOp> row_copies_;
  std::vector<CopyOp> row_fill_;
  bool has_value_;
  bool has_monotonic_reads_ = true;
};

void lower_pad(const ShapedNode& node, Lowering& lowering) {
  const auto& op = *node.node->op.as<ops::Pad>();
  const Shape& shape = lowering.shape(node.inputs[0]);
  const std::vector<int64_t> pads = *op.resolve_pads(Inputs(lowering.operands(node)));
  BufferView x = lowering.input(node.inputs[0]);
  if (std::ranges::all_of(pads, std::logical_not())) return lowering.set_view(node.outputs[0], x);

  const size_t rank = shape.size();
  const bool is_periodic = op.mode != ops::PadMode::constant && op.mode != ops::PadMode::edge;
  constexpr int64_t max_repeats = 8;
  std::vector<PadSegment> groups[3] = {{{0, 1, 0, 1}}, {{0, 1, 0, 1}}, {{0, 1, 0, 1}}};  // As in `get_row_shape`.
  for (size_t axis = 0; axis < rank; ++axis) {
    const int64_t before = pads[axis];
    const int64_t after = pads[rank + axis];
    const int64_t cropped_size = shape[axis] + std::min<int64_t>(before, 0) + std::min<int64_t>(after, 0);
    if (cropped_size <= 0 || (is_periodic && std::max(before, after) / cropped_size > max_repeats))
      return lowering.add_reference_task(node);
    std::vector<PadSegment>& group = groups[axis + 1 == rank ? 2 : axis + 2 == rank && rank >= 4 ? 1 : 0];
    group = merge_segments(group, compute_segments(op.mode, shape[axis], before, after), shape[axis]);
  }

  const Shape rows = get_row_shape(shape);
  const Shape padded = get_row_shape(lowering.shape(node.outputs[0]));
  Task task{.name = "pad",
            .inputs = {x.layout.try_reshape(rows) ? reshape_view(x, rows) : lowering.input(node.inputs[0], rows)},
            .outputs = {lowering.output(node.outputs[0], padded)},
            .rows = padded[0],
            .cycles = static_cast<int64_t>(lowering.type(node.outputs[0]).byte_size() / 16),
            .whole_inputs = 0b10};
  if (node.has_input(2)) task.inputs.push_back(lowering.input(node.inputs[2], {1}));
  auto kernel = std::make_unique<PadKernel>(std::move(groups[0]), groups[1], groups[2], task, lowering.kernels());
  task.is_row_wise = kernel->has_monotonic_reads();
  task.kernel = std::move(kernel);
  lowering.add_task(std::move(task));
}

bool supports_pad(const Node& node) { return node.op.as<ops::Pad>() != nullptr; }

}  // namespace

extern constinit const KernelRegistration pad_registration = {supports_pad, make_stateless_op_kernel<lower_pad>};

}  // namespace intarsia::cpu
