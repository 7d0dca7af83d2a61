#include "backends/cpu/gemm/staging.h"

#include <algorithm>

#include "base/checked_math.h"

namespace intarsia::cpu {

Staging::Staging(const WindowGeometry& geometry, const BufferView& input, std::optional<Int8Conversion> int8_conversion)
    : height_(geometry.height),
      element_size_(int8_conversion ? int8_conversion->conversion.size : size_of(input.dtype)),
      channels_(geometry.input_channels),
      width_((geometry.width.output - 1) * geometry.width.stride + geometry.width.span()),
      left_padding_(std::min(geometry.width.pad_begin, width_)),
      valid_width_(std::min(geometry.width.input, width_ - left_padding_)),
      input_pixel_bytes_(input.layout.strides[1] * size_of(input.dtype)),
      are_pixels_contiguous_(geometry.width.input == 1 || input.layout.strides[1] == channels_),
      is_same_layout_(valid_width_ == width_ && are_pixels_contiguous_ && input.layout.strides[0] == row_stride()),
      int8_conversion_(int8_conversion) {}

int64_t Staging::get_scratch_bytes(int64_t output_rows) const {
  return checked_mul((output_rows - 1) * height_.stride + height_.span(),
                     checked_mul(width_, channels_ * element_size_));
}

void Staging::fill_padding(std::byte* dst, int64_t count) const {
  if (count == 0) return;
  const int32_t padding = int8_conversion_ ? int8_conversion_->padding : 0;
  if (padding == 0 || element_size_ == 1) {
    std::memset(dst, padding, count * element_size_);
  } else {
    std::fill_n(reinterpret_cast<int16_t*>(dst), count, static_cast<int16_t>(padding));
  }
}

void Staging::copy_runs(const std::byte* src, std::byte* dst, const kernels::StridedRuns& runs) const {
  if (int8_conversion_) return int8_conversion_->kernels->convert_operand(src, dst, runs, int8_conversion_->conversion);
  for (int64_t run = 0; run < runs.count; ++run) {
    std::memcpy(dst + run * runs.dst_stride_bytes, src + run * runs.src_stride_bytes, runs.length * element_size_);
  }
}

void Staging::copy_row(const std::byte* src, std::byte* dst) const {
  const int64_t pixel_bytes = channels_ * element_size_;
  fill_padding(dst, left_padding_ * channels_);
  dst += left_padding_ * pixel_bytes;
  copy_runs(src, dst,
            are_pixels_contiguous_ ? kernels::StridedRuns{1, valid_width_ * channels_}
                                   : kernels::StridedRuns{valid_width_, channels_, input_pixel_bytes_, pixel_bytes});
  fill_padding(dst + valid_width_ * pixel_bytes, (width_ - left_padding_ - valid_width_) * channels_);
}

void Staging::copy_rows(const kernels::RowBuffer& input, Range rows, std::byte* scratch) const {
  const int64_t row_bytes = row_stride() * element_size_;
  const int64_t image_first_row = rows.begin / height_.output * height_.input;
  const int64_t first = image_first_row + rows.begin % height_.output * height_.stride - height_.pad_begin;
  const int64_t last = first + (rows.size() - 1) * height_.stride + height_.span();
  const int64_t begin = std::clamp(image_first_row, first, last);
  const int64_t end = std::clamp(image_first_row + height_.input, begin, last);
  const auto get_staged_row = [&](int64_t row) { return scratch + (row - first) * row_bytes; };

  fill_padding(scratch, (begin - first) * row_stride());
  for (int64_t row = begin; row < end;) {
    if (is_same_layout_) {
      const int64_t contiguous_end = input.get_contiguous_end(row, end);
      copy_runs(input.at<std::byte>(row), get_staged_row(row), {1, (contiguous_end - row) * row_stride()});
      row = contiguous_end;
    } else {
      copy_row(input.at<std::byte>(row), get_staged_row(row));
      ++row;
    }
  }
  fill_padding(get_staged_row(end), (last - end) * row_stride());
}

}  // namespace intarsia::cpu
