#pragma once

#include "ops/support/window.h"

namespace intarsia::ops {

/// (columns [N, C * taps, windows], image shape, kernel shape) -> [N, C, image...]: the transpose of im2col.
/// Accumulates each window's values into the pixels that a convolution would read.
struct Col2Im {
  static constexpr std::string_view name = "Col2Im";
  Window window;

  Types infer(const Inputs& inputs) const;
  void evaluate(const Inputs& inputs, Outputs outputs) const;
  Attributes attributes() const;
  bool operator==(const Col2Im&) const = default;
};

}  // namespace intarsia::ops
