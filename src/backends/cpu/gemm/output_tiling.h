#pragma once

#include "backends/cpu/gemm/staging.h"
#include "kernels/gemm/gemm.h"

namespace intarsia::cpu {

/// Iterates over the output of a MatMul or convolution in blocks of rows, and presents each block's input as the A
/// matrix of an implicit GEMM: one row per output pixel, with the taps at fixed offsets.
class OutputTiling {
 public:
  /// Whether `input` can be used as the A matrix without staging.
  static bool can_read_in_place(const WindowGeometry& geometry, const BufferView& input);
  /// Returns staging that pads without converting, or nullopt if `input` can be read in place.
  static std::optional<Staging> make_padding_staging(const WindowGeometry& geometry, const BufferView& input);
  static bool is_cache_resident(int64_t weight_bytes);
  /// Returns the stride between the pixels of a [rows, pixels, channels] view.
  static int64_t get_pixel_stride(const Layout& layout) { return layout.strides[layout.shape[1] == 1 ? 0 : 1]; }

  /// Each block has about `block_pixels` pixels. Zero derives the block size from the cache sizes.
  OutputTiling(const WindowGeometry& geometry, const WindowViews& views, std::optional<Staging> staging,
               int64_t weight_bytes, int64_t block_pixels = 0);

  const WindowGeometry& geometry() const { return geometry_; }
  /// Strides are in elements. The caller sets the row count and the segments.
  const kernels::LhsLayout& lhs_layout() const { return lhs_layout_; }
  /// Returns the offset, in elements, from the start of a row of A to the first channel of `tap`.
  int64_t get_tap_offset(int64_t tap) const;
  int64_t max_block_pixels() const { return block_rows_ * geometry_.width.output; }
  /// The staged rows are at the start of the task's scratch buffer.
  int64_t scratch_bytes() const { return staging_ ? staging_->get_scratch_bytes(block_rows_) : 0; }

  /// Returns a task over these blocks. The caller sets its kernel, column blocks, cycles and scratch size.
  Task make_task(std::string_view name, const WindowViews& views, const kernels::GemmKernels& kernels) const;

  /// Calls `body(a, first_row, pixel_count, should_prefetch)` for each block of `rows`. The block's output and residual
  /// pixels are uniformly strided from `first_row`.
  template <typename Body>
  void for_each_block(const KernelArgs& args, Range rows, const Body& body) const {
    for (int64_t row = rows.begin; row < rows.end;) {
      int64_t end = rows.end;
      const std::byte* a = prepare_block(args, row, end);
      body(a, row, (end - row) * geometry_.width.output, row == rows.begin || !are_weights_resident_);
      row = end;
    }
  }

 private:
  /// Returns A for the block that starts at `row`, staging it if necessary, and reduces `end` to the block's end.
  const std::byte* prepare_block(const KernelArgs& args, int64_t row, int64_t& end) const;

  WindowGeometry geometry_;
  std::optional<Staging> staging_;
  int64_t weight_bytes_;
  bool are_weights_resident_;
  bool has_residual_;
  bool spans_images_;
  int64_t row_stride_;
  int64_t pixel_stride_;
  int64_t block_rows_ = 1;
  kernels::LhsLayout lhs_layout_;
};

}  // namespace intarsia::cpu
