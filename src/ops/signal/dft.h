#pragma once

#include "ir/op.h"

namespace intarsia::ops {

/// (x, length?, axis?): the discrete Fourier transform along `axis` (default -2) of x, truncated or zero-padded to
/// `length`. The last axis holds the real part and, if its size is 2, the imaginary part.
///
/// If `onesided`, the forward transform returns only the first length / 2 + 1 frequencies, and the inverse transform
/// accepts those and returns a real signal.
struct Dft {
  static constexpr std::string_view name = "DFT";
  bool inverse = false;
  bool onesided = false;

  /// Requires static shapes, and the values of all inputs except x.
  std::pair<int64_t, int64_t> resolve_axis_and_length(const Inputs& inputs) const;

  Types infer(const Inputs& inputs) const;
  void evaluate(const Inputs& inputs, Outputs outputs) const;
  Attributes attributes() const;
  bool operator==(const Dft&) const = default;
};

}  // namespace intarsia::ops
