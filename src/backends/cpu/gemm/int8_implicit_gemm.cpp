#include "backends/cpu/gemm/int8_implicit_gemm.h"

#include <algorithm>

#include "backends/cpu/gemm/int8_epilogue.h"
#include "backends/cpu/gemm/int8_packing.h"
#include "backends/cpu/gemm/output_tiling.h"
#include "base/checked_math.h"

namespace intarsia::cpu {
namespace {

/// Returns (weight - zero_point) minus the weight as packed in int8, or nullopt if the zero points differ by column.
std::optional<int32_t> get_weight_offset(const Int8GemmSource& source) {
  const auto [min_value, max_value] = std::ranges::minmax(source.weights.quantization->zero_points);
  if (min_value != max_value) return std::nullopt;
  return static_cast<int32_t>(source.weights.min_value()) + 128 - min_value;
}

/// The dot-product path halves the multiply-adds, but a nonzero weight offset requires the row sums of the input.
bool should_use_dot_product(const Int8GemmSource& source, bool is_wide, const kernels::Kernels& kernels) {
  const auto weight_offset = get_weight_offset(source);
  if (!kernels.int8.dot_product_path.multiply || size_of(source.input.dtype) > 1 || is_wide || !weight_offset)
    return false;
  const WeightSource& layout = source.layout;
  const int64_t vectors = ceil_div(layout.n / layout.groups, kernels.lanes);
  const int64_t run_count = layout.k / layout.contiguous_k;
  const int64_t saved_cycles =
      run_count * (ceil_div(layout.contiguous_k, 2) - ceil_div(layout.contiguous_k, 4)) * vectors / 2;
  return *weight_offset == 0 || saved_cycles > 4 + 2 * run_count * ceil_div(layout.contiguous_k, 64) + vectors / 4;
}

class PackedInt8ImplicitGemm final : public PackedInt8Weights {
 public:
  struct Panel {
    const std::byte* weights;
    int64_t bytes;
    int64_t group;
    int64_t first_column;
    int64_t column_count;
  };

  PackedInt8ImplicitGemm(const Int8GemmSource& source, double accumulator_bound, const kernels::Kernels& kernel_table)
      : kernels(kernel_table),
        use_dot_product(should_use_dot_product(source, Int8Epilogue::needs_wide_accumulators(source, accumulator_bound),
                                               kernel_table)),
        weight_offset(use_dot_product ? *get_weight_offset(source) : 0),
        contiguous_k(source.layout.contiguous_k),
        input(source.input, use_dot_product),
        epilogue(source, accumulator_bound, input.zero_point, pack(source), kernel_table.int8) {}

  Task make_task(const WindowGeometry& geometry, const WindowViews& views) const override;

  const kernels::Kernels& kernels;
  bool use_dot_product;
  int32_t weight_offset;
  int64_t contiguous_k;
  InputConversion input;
  PackedBytes weights;
  std::vector<Panel> panels;
  Int8Epilogue epilogue;

 private:
  /// Fills `weights` and `panels`, and returns the sum of each column's weights.
  std::vector<int64_t> pack(const Int8GemmSource& source) {
    const WeightSource& layout = source.layout;
    const Int8PanelPacker packer(layout, source.weights, use_dot_product, kernels);
    const int64_t group_columns = layout.n / layout.groups;
    for (int64_t first = 0; first < layout.n; first += panels.back().column_count) {
      const int64_t column_count = std::min<int64_t>(kernels.gemm.nr, group_columns - first % group_columns);
      panels.push_back({nullptr, packer.panel_bytes(column_count), first / group_columns, first, column_count});
    }
    // The column sums are stored after the panels.
    const int64_t column_sums_offset = checked_mul(layout.groups, packer.panel_bytes(group_columns));
    weights = get_or_pack_bytes(layout.cache, column_sums_offset + layout.n * sizeof(int64_t), [&](std::byte* dst) {
      const AlignedBuffer scratch(packer.scratch_bytes());
      auto* column_sums = reinterpret_cast<int64_t*>(dst + column_sums_offset);
      for (const Panel& panel : panels) {
        packer.pack(layout.data, panel.first_column, panel.column_count, scratch.data(), dst,
                    column_sums + panel.first_column);
        dst += panel.bytes;
      }
    });
    const std::byte* next = weights.bytes.data();
    for (Panel& panel : panels) {
      panel.weights = next;
      next += panel.bytes;
    }
    const auto* column_sums = reinterpret_cast<const int64_t*>(next);
    return {column_sums, column_sums + layout.n};
  }
};

class Int8ImplicitGemmKernel final : public Kernel {
 public:
  Int8ImplicitGemmKernel(const PackedInt8ImplicitGemm& packed, OutputTiling tiling, const BufferView& output)
      : packed_(packed),
        tiling_(tiling),
        multiply_(
            (packed.use_dot_product ? packed.kernels.int8.dot_product_path : packed.kernels.int8.int16_path).multiply),
        output_size_(size_of(output.dtype)),
        output_stride_(OutputTiling::get_pixel_stride(output.layout) * output_size_),
        a_layout_(tiling.lhs_layout()) {
    const WindowGeometry& geometry = tiling.geometry();
    const int64_t size = packed.input.conversion.size;
    const int64_t group_channels = geometry.input_channels / geometry.groups;
    group_bytes_ = group_channels * size;
    a_layout_.stride *= size;
    a_layout_.outer_stride *= size;
    for (int64_t tap = 0; tap < geometry.taps(); tap += packed.contiguous_k / group_channels) {
      const int64_t begin = tiling.get_tap_offset(tap) * size;
      tap_segments_.push_back({begin, begin + packed.contiguous_k * size});
      append_k_range(begin, round_up(packed.contiguous_k * size, kernels::lane_bytes));
    }
    // The last lane of a run may extend past the staged rows; the corresponding weights are zero.
    row_offsets_offset_ =
        round_up(tiling.scratch_bytes() + (tiling.scratch_bytes() > 0 ? kernels::lane_bytes : 0), buffer_alignment);
    acc_offset_ =
        row_offsets_offset_ +
        round_up(packed.weight_offset ? tiling.max_block_pixels() * kernels::lane_bytes : 0, buffer_alignment);
  }

  int64_t scratch_bytes() const {
    return acc_offset_ + packed_.epilogue.scratch_bytes(tiling_.max_block_pixels(), packed_.panels[0].column_count);
  }

  Range get_input_row_range(size_t /*input*/, Range rows) const override {
    return tiling_.geometry().get_input_row_range(rows);
  }

  void run(const KernelArgs& args, Range rows, Range column_blocks) const override {
    tiling_.for_each_block(args, rows, [&](const std::byte* a, int64_t row, int64_t pixel_count, bool prefetch) {
      kernels::Int8GemmParams gemm{.a_layout = a_layout_};
      gemm.a_layout.count = pixel_count;
      std::byte* output = args.output_rows().at<std::byte>(row);
      std::byte* scratch = args.scratch<std::byte>();
      for (const PackedInt8ImplicitGemm::Panel& panel :
           std::span(packed_.panels).subspan(column_blocks.begin, column_blocks.size())) {
        if (gemm.a != a + panel.group * group_bytes_) {
          gemm.a = a + panel.group * group_bytes_;
          if (packed_.weight_offset) gemm.row_offsets = compute_row_offsets(gemm, scratch + row_offsets_offset_);
        }
        gemm.prefetch_address = prefetch ? panel.weights + panel.bytes : nullptr;
        gemm.prefetch_bytes = panel.bytes;
        multiply_panel(gemm, panel, output, scratch + acc_offset_);
      }
    });
  }

 private:
  /// A group of segments whose accumulated sum fits in 32 bits.
  struct KBlock {
    int64_t first_segment;
    int64_t segment_count;
    int64_t start_bytes;  // Offset within a column of the weights.
    int64_t bytes;
  };

  void append_k_range(int64_t begin, int64_t bytes) {
    const int64_t max_block_bytes =
        packed_.epilogue.is_wide() ? Int8Epilogue::wide_block_k * packed_.input.conversion.size : INT64_MAX;
    while (bytes > 0) {
      if (k_blocks_.empty() || k_blocks_.back().bytes == max_block_bytes) {
        k_blocks_.push_back(
            {std::ssize(segments_), 0, k_blocks_.empty() ? 0 : k_blocks_.back().start_bytes + max_block_bytes, 0});
      }
      const int64_t length = std::min(bytes, max_block_bytes - k_blocks_.back().bytes);
      segments_.push_back({begin, begin + length});
      ++k_blocks_.back().segment_count;
      k_blocks_.back().bytes += length;
      begin += length;
      bytes -= length;
    }
  }

  const int32_t* compute_row_offsets(const kernels::Int8GemmParams& gemm, std::byte* scratch) const {
    kernels::LhsLayout a_layout = gemm.a_layout;
    a_layout.segments = tap_segments_.data();
    a_layout.segment_count = std::ssize(tap_segments_);
    auto* offsets = reinterpret_cast<int32_t*>(scratch);
    packed_.kernels.int8.sum_rows(gemm.a, a_layout, -kernels::min_input_byte, packed_.weight_offset, offsets);
    if constexpr (kernels::min_input_byte != 0) {
      // `sum_rows` offset each byte by -min_input_byte.
      const int64_t correction =
          kernels::min_input_byte * a_layout.segment_count * packed_.contiguous_k * packed_.weight_offset;
      for (int32_t& offset : std::span(offsets, a_layout.count)) offset = static_cast<int32_t>(offset + correction);
    }
    return offsets;
  }

  void multiply_panel(kernels::Int8GemmParams& gemm, const PackedInt8ImplicitGemm::Panel& panel, std::byte* output,
                      std::byte* scratch) const {
    gemm.n = panel.column_count;
    gemm.bias = packed_.epilogue.bias() + panel.first_column;
    packed_.epilogue.compute_output(output + panel.first_column * output_size_, output_stride_, gemm.a_layout.count,
                                    panel.first_column, panel.column_count, std::ssize(k_blocks_), scratch,
                                    [&](int64_t index, const kernels::QuantizedOutput& destination) {
                                      const KBlock& block = k_blocks_[index];
                                      gemm.a_layout.segments = &segments_[block.first_segment];
                                      gemm.a_layout.segment_count = block.segment_count;
                                      gemm.packed_b = panel.weights;
                                      if (index > 0)
                                        gemm.packed_b +=
                                            block.start_bytes * round_up(panel.column_count, packed_.kernels.lanes);
                                      gemm.c = destination;
                                      multiply_(gemm);
                                    });
  }

  const PackedInt8ImplicitGemm& packed_;
  OutputTiling tiling_;
  void (*multiply_)(const kernels::Int8GemmParams& gemm);
  int64_t output_size_;
  int64_t output_stride_;
  kernels::LhsLayout a_layout_;
  int64_t group_bytes_;
  std::vector<kernels::Segment> tap_segments_;  // Unpadded.
  std::vector<kernels::Segment> segments_;      // Padded to `lane_bytes`, and split at K block boundaries.
  std::vector<KBlock> k_blocks_;
  int64_t row_offsets_offset_;
  int64_t acc_offset_;
};

Task PackedInt8ImplicitGemm::make_task(const WindowGeometry& geometry, const WindowViews& views) const {
  const kernels::OperandConversion& conversion = input.conversion;
  const bool needs_no_conversion = conversion.source_size == conversion.size &&
                                   conversion.sign_xor == conversion.offset &&
                                   contiguous_k * conversion.size % kernels::lane_bytes == 0;
  std::optional<Staging> staging;
  if (!needs_no_conversion || !OutputTiling::can_read_in_place(geometry, views.input)) {
    staging.emplace(geometry, views.input, Staging::Int8Conversion{&kernels.int8, conversion, input.zero_point});
  }
  const OutputTiling tiling(geometry, views, staging, static_cast<int64_t>(weights.bytes.size()));
  auto kernel = std::make_unique<Int8ImplicitGemmKernel>(*this, tiling, views.output);
  Task task = tiling.make_task(geometry.taps() == 1 ? "gemm.integer" : "conv.dense.integer", views, kernels.gemm);
  task.column_blocks = std::ssize(panels);
  const int64_t vectors = geometry.groups * ceil_div(geometry.output_channels / geometry.groups, kernels.lanes);
  const int64_t dot_product_count = static_cast<int64_t>(weights.bytes.size()) / (kernels.lanes * kernels::lane_bytes);
  task.cycles = std::max(checked_mul(task.rows * geometry.width.output, dot_product_count + 3 * vectors) / 2,
                         task.weight_bytes / 16);
  task.scratch_bytes = kernel->scratch_bytes();
  task.kernel = std::move(kernel);
  return task;
}

}  // namespace

std::unique_ptr<PackedInt8Weights> pack_int8_implicit_gemm(const Int8GemmSource& source,
                                                           const kernels::Kernels& kernels) {
  return std::make_unique<PackedInt8ImplicitGemm>(source, source.compute_accumulator_bound(), kernels);
}

}  // namespace intarsia::cpu
