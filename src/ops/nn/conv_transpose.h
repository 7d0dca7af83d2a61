#pragma once

#include "ops/support/double_tensor.h"
#include "ops/support/window.h"

namespace intarsia::ops {

/// (x, filter, bias?), channels last. The filter is [C, O / groups, kernel...].
struct ConvTranspose {
  static constexpr std::string_view name = "ConvTranspose";
  Window window;
  int64_t groups = 1;
  std::vector<int64_t> output_padding;
  std::vector<int64_t> output_shape;  ///< Spatial dimensions. If non-empty, they determine the pads.

  /// Tap k of input i contributes to output i * stride + k * dilation - pad_begin, if that is in range. A pad is
  /// negative where the output extends past the last tap.
  std::vector<WindowAxis> resolve_axes(const Shape& x, const Shape& filter) const;
  /// Validates the shapes and returns the output shape.
  Shape infer_accumulator_shape(const Shape& x, const Shape& filter) const;
  /// Returns the output without the bias.
  DoubleTensor compute_accumulators(const DoubleTensor& x, const DoubleTensor& filter) const;

  Types infer(const Inputs& inputs) const;
  void evaluate(const Inputs& inputs, Outputs outputs) const;
  Attributes attributes() const;
  bool operator==(const ConvTranspose&) const = default;
};

}  // namespace intarsia::ops
