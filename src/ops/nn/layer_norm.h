#pragma once

#include "ir/op.h"

namespace intarsia::ops {

/// (x, scale?, bias?): (x - mean) / sqrt(variance + epsilon) * scale + bias, with statistics over axes [axis, rank).
/// Scale and bias broadcast to x. If `rms`, the mean is 0.
struct LayerNorm {
  int64_t axis = -1;
  double epsilon = 1e-5;
  bool rms = false;

  /// Normalizes `row` in place, without scale or bias.
  void normalize(std::span<double> row) const;

  std::string_view name() const { return rms ? "RMSNorm" : "LayerNorm"; }
  Types infer(const Inputs& inputs) const;
  void evaluate(const Inputs& inputs, Outputs outputs) const;
  Attributes attributes() const;
  bool operator==(const LayerNorm&) const = default;
};

}  // namespace intarsia::ops
