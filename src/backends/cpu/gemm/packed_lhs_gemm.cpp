#include "backends/cpu/gemm/packed_lhs_gemm.h"

#include <algorithm>

#include "backends/cpu/gemm/output_tiling.h"
#include "base/checked_math.h"

namespace intarsia::cpu {
namespace {

// Each K block is packed and accumulated into the output separately.
constexpr int64_t max_block_words = 384;
// The scratch buffer holds the packed rows of one block of pixels.
constexpr int64_t resident_block_pixels = 48;
constexpr int64_t streaming_block_pixels = 128;

class PackedLhsWeights final : public PackedF32Weights {
 public:
  PackedLhsWeights(std::string_view name, const GemmAlgorithm& algorithm, const kernels::PackedLhsGemm& variant,
                   const WeightSource& source, const kernels::Kernels& kernels)
      : name_(name),
        algorithm_(algorithm),
        variant_(variant),
        kernels_(kernels),
        contiguous_k_(source.contiguous_k),
        n_(source.n),
        width_(round_up(n_, kernels.lanes)),
        bias_(width_ * sizeof(float)) {
    std::memset(bias_.data(), 0, bias_.size());
    if (source.bias) std::memcpy(bias_.data(), source.bias, n_ * sizeof(float));

    const int64_t block_count = ceil_div(source.k, max_block_words * variant.elements_per_word);
    const int64_t block_k = round_up(ceil_div(source.k, block_count), kernels.lanes * variant.elements_per_word);
    row_stride_ = block_k / variant.elements_per_word + kernels.lanes;
    int64_t size = 0;
    for (int64_t k = 0; k < source.k; k += block_k) {
      const Range k_range = {k, std::min(k + block_k, source.k)};
      const int64_t words = round_up(k_range.size(), variant.k_multiple) / variant.elements_per_word;
      const int64_t panels = size + (variant.prepare ? row_stride_ : 0);
      blocks_.push_back({k_range, words, size, panels});
      size = checked_add(panels, (words + variant.trailer_rows) * width_);
    }
    weights_ = get_or_pack_bytes(source.cache, checked_mul(size + 1, sizeof(float)), [&](std::byte* dst) {
      auto* weights = reinterpret_cast<float*>(dst);
      weights[size] = pack_blocks(source, weights) ? 1 : 0;
    });
    is_suitable_ = weights_.as<float>()[size] != 0;
  }

  /// False if the weights are numerically unsuitable for the algorithm.
  bool is_suitable() const { return is_suitable_; }

  Task make_task(const WindowGeometry& geometry, const WindowViews& views, const Activation& activation) const override;

 private:
  class GemmKernel;

  struct Block {
    Range k_range;  ///< In [tap][channel] order.
    int64_t words;
    int64_t k_scales;  ///< This and `panels` are offsets into the packed weights.
    int64_t panels;
  };

  int64_t get_panel_offset(const Block& block, int64_t column) const {
    return block.panels + column * (block.words + variant_.trailer_rows);
  }

  bool pack_blocks(const WeightSource& source, float* weights) const {
    const FloatPanelPacker packer(source, variant_.nr, kernels_);
    const AlignedBuffer f32_panel((source.k + variant_.k_multiple) * variant_.nr * sizeof(float));
    for (int64_t column = 0; column < n_; column += variant_.nr) {
      const int64_t width = std::min<int64_t>(variant_.nr, width_ - column);
      packer.pack(column, std::min<int64_t>(variant_.nr, n_ - column), f32_panel.as<float>());
      std::fill_n(f32_panel.as<float>() + source.k * width, variant_.k_multiple * width, 0.0F);
      for (const Block& block : blocks_) {
        variant_.pack(f32_panel.as<float>() + block.k_range.begin * width, block.words * variant_.elements_per_word,
                      width, weights + get_panel_offset(block, column));
      }
    }
    return !variant_.prepare || std::ranges::all_of(blocks_, [&](const Block& block) {
      std::fill(weights + block.k_scales, weights + block.panels, 0.0F);
      return variant_.prepare(
          {block.words * variant_.elements_per_word, width_, weights + block.panels, weights + block.k_scales});
    });
  }

  std::string_view name_;
  const GemmAlgorithm& algorithm_;
  const kernels::PackedLhsGemm& variant_;
  const kernels::Kernels& kernels_;
  int64_t contiguous_k_;
  int64_t n_;
  int64_t width_;
  AlignedBuffer bias_;
  int64_t row_stride_;
  std::vector<Block> blocks_;
  PackedBytes weights_;  // Each block's K scales and panels, followed by the suitability flag.
  bool is_suitable_;
};

class PackedLhsWeights::GemmKernel final : public Kernel {
 public:
  GemmKernel(const PackedLhsWeights& packed, const OutputTiling& tiling, const WindowViews& views,
             const Activation& activation)
      : packed_(packed),
        tiling_(tiling),
        activation_(activation),
        output_stride_(OutputTiling::get_pixel_stride(views.output.layout)),
        residual_stride_(views.residual ? std::optional(OutputTiling::get_pixel_stride(views.residual->layout))
                                        : std::nullopt) {
    const int64_t channels = tiling.geometry().input_channels;
    for (const Block& block : packed.blocks_) {
      first_segments_.push_back(segments_.size());
      for (int64_t k = block.k_range.begin; k < block.k_range.end;) {
        const int64_t length = std::min(packed.contiguous_k_ - k % packed.contiguous_k_, block.k_range.end - k);
        const int64_t offset = tiling.get_tap_offset(k / channels) + k % channels;
        segments_.push_back({offset, offset + length});
        k += length;
      }
    }
    first_segments_.push_back(segments_.size());
  }

  int64_t packed_lhs_offset() const { return round_up(tiling_.scratch_bytes(), buffer_alignment); }

  Range get_input_row_range(size_t input, Range rows) const override {
    return input == 0 ? tiling_.geometry().get_input_row_range(rows) : rows;
  }

  void run(const KernelArgs& args, Range rows, Range column_blocks) const override {
    auto* packed_lhs = reinterpret_cast<float*>(args.scratch<std::byte>() + packed_lhs_offset());
    tiling_.for_each_block(args, rows, [&](const std::byte* a, int64_t row, int64_t pixel_count, bool prefetch) {
      kernels::LhsPackParams pack_params{.a = reinterpret_cast<const float*>(a),
                                         .a_layout = tiling_.lhs_layout(),
                                         .packed_lhs = packed_lhs,
                                         .stride = packed_.row_stride_};
      pack_params.a_layout.count = pixel_count;
      for (size_t index = 0; index < packed_.blocks_.size(); ++index) {
        const Block& block = packed_.blocks_[index];
        pack_params.a_layout.segments = &segments_[first_segments_[index]];
        pack_params.a_layout.segment_count = static_cast<int64_t>(first_segments_[index + 1] - first_segments_[index]);
        pack_params.k_size = block.words * packed_.variant_.elements_per_word;
        pack_params.k_scales = packed_.weights_.as<float>() + block.k_scales;
        packed_.variant_.pack_lhs(pack_params);
        multiply(args, index, packed_lhs, row, pixel_count, column_blocks, prefetch);
      }
    });
  }

 private:
  void multiply(const KernelArgs& args, size_t index, const float* packed_lhs, int64_t row, int64_t pixel_count,
                Range column_blocks, bool prefetch) const {
    const Block& block = packed_.blocks_[index];
    const bool is_first = index == 0;
    const bool is_last = index + 1 == packed_.blocks_.size();
    const int64_t nr = packed_.variant_.nr;
    const auto* weights = packed_.weights_.as<float>();
    float* output = args.output_rows().at<float>(row);
    const float* residual = !is_first ? output : residual_stride_ ? args.input_rows(1).at<float>(row) : nullptr;
    const kernels::Segment all_words{0, block.words};
    kernels::GemmParams gemm{
        .a = packed_lhs,
        .a_layout = {.count = pixel_count, .stride = packed_.row_stride_, .segments = &all_words, .segment_count = 1},
        .c_stride = output_stride_,
        .residual_stride = is_first ? residual_stride_.value_or(0) : output_stride_,
        .clamp = is_last ? activation_.clamp_range() : kernels::ClampRange{},
        .prefetch_bytes = (block.words + packed_.variant_.trailer_rows) * nr * int64_t{sizeof(float)}};
    for (int64_t column_block = column_blocks.begin; column_block < column_blocks.end; ++column_block) {
      const int64_t column = column_block * nr;
      gemm.packed_b = weights + packed_.get_panel_offset(block, column);
      gemm.n = std::min(nr, packed_.n_ - column);
      gemm.c = output + column;
      if (is_first) gemm.bias = packed_.bias_.as<float>() + column;
      if (residual) gemm.residual = residual + column;
      if (!prefetch || (is_last && column_block + 1 == column_blocks.end)) {
        gemm.prefetch_address = nullptr;
      } else {
        gemm.prefetch_address =
            weights + (column_block + 1 < column_blocks.end
                           ? packed_.get_panel_offset(block, column + nr)
                           : packed_.get_panel_offset(packed_.blocks_[index + 1], column_blocks.begin * nr));
      }
      const int64_t gemv_columns = kernels::gemv_panel_count * nr;
      const bool use_gemv = pixel_count == 1 && packed_.variant_.multiply_gemv &&
                            column + gemv_columns <= std::min(column_blocks.end * nr, packed_.n_);
      if (use_gemv) {
        packed_.variant_.multiply_gemv(gemm, packed_.get_panel_offset(block, nr) - block.panels);
        column_block += kernels::gemv_panel_count - 1;
      } else {
        packed_.variant_.multiply(gemm);
      }
      if (is_last && activation_.has_post_op())
        activation_.apply_post_op(gemm.c, pixel_count, use_gemv ? gemv_columns : gemm.n, gemm.c_stride);
    }
  }

  const PackedLhsWeights& packed_;
  OutputTiling tiling_;
  const Activation& activation_;
  int64_t output_stride_;
  std::optional<int64_t> residual_stride_;
  std::vector<kernels::Segment> segments_;
  std::vector<size_t> first_segments_;  // For each block, and one more.
};

Task PackedLhsWeights::make_task(const WindowGeometry& geometry, const WindowViews& views,
                                 const Activation& activation) const {
  const auto bytes = static_cast<int64_t>(weights_.bytes.size());
  const OutputTiling tiling(geometry, views, OutputTiling::make_padding_staging(geometry, views.input), bytes,
                            OutputTiling::is_cache_resident(bytes) ? resident_block_pixels : streaming_block_pixels);
  Task task = tiling.make_task(name_, views, kernels_.gemm);
  auto kernel = std::make_unique<GemmKernel>(*this, tiling, views, activation);
  task.column_blocks = ceil_div(n_, variant_.nr);
  task.cycles = algorithm_.estimate_cycles(geometry, kernels_).value();
  task.scratch_bytes = kernel->packed_lhs_offset() + tiling.max_block_pixels() * row_stride_ * int64_t{sizeof(float)};
  task.kernel = std::move(kernel);
  return task;
}

}  // namespace

std::unique_ptr<PackedF32Weights> pack_for_packed_lhs_gemm(std::string_view name, const GemmAlgorithm& algorithm,
                                                           const kernels::PackedLhsGemm& variant,
                                                           const WeightSource& source,
                                                           const kernels::Kernels& kernels) {
  auto weights = std::make_unique<PackedLhsWeights>(name, algorithm, variant, source, kernels);
  if (!weights->is_suitable()) return nullptr;
  return weights;
}

int64_t count_row_vectors(const WindowGeometry& geometry, const kernels::Kernels& kernels) {
  return geometry.height.kernel * ceil_div(geometry.width.kernel * geometry.input_channels, kernels.lanes);
}

}  // namespace intarsia::cpu
