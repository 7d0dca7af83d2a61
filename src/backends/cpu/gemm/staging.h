#pragma once

#include "backends/cpu/window_geometry.h"
#include "kernels/quantization/int8.h"

namespace intarsia::cpu {

/// Copies the input rows of a block of output rows into scratch, with padding. Every pixel then has the same tap
/// offsets, even at the borders or if the input is a ring buffer. Unlike im2col, which copies each element once per
/// tap, it copies each element about once.
class Staging {
 public:
  /// The conversion applied to quantized inputs during the copy.
  struct Int8Conversion {
    const kernels::Int8Kernels* kernels;
    kernels::OperandConversion conversion;
    int32_t padding;  ///< After conversion.
  };

  Staging(const WindowGeometry& geometry, const BufferView& input, std::optional<Int8Conversion> int8_conversion = {});

  /// The stride of staged rows, in elements. Staged pixels are contiguous.
  int64_t row_stride() const { return width_ * channels_; }

  int64_t get_scratch_bytes(int64_t output_rows) const;

  /// `rows` must be output rows of a single image.
  void copy_rows(const kernels::RowBuffer& input, Range rows, std::byte* scratch) const;

 private:
  void fill_padding(std::byte* dst, int64_t count) const;
  void copy_runs(const std::byte* src, std::byte* dst, const kernels::StridedRuns& runs) const;
  void copy_row(const std::byte* src, std::byte* dst) const;

  ops::WindowAxis height_;
  int64_t element_size_;
  int64_t channels_;
  int64_t width_;
  int64_t left_padding_;
  int64_t valid_width_;
  int64_t input_pixel_bytes_;
  bool are_pixels_contiguous_;
  bool is_same_layout_;
  std::optional<Int8Conversion> int8_conversion_;
};

}  // namespace intarsia::cpu
