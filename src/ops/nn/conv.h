#pragma once

#include "ops/elementwise/unary.h"
#include "ops/support/double_tensor.h"
#include "ops/support/window.h"

namespace intarsia::ops {

/// (x, filter, bias?, residual?): activation(x * filter + bias + residual), on floats.
///
/// x and the result are channels last, [N, spatial..., C]. The filter is [O, C / groups, kernel...] and the bias [O].
/// The residual broadcasts like an operand of Add.
struct Conv {
  static constexpr std::string_view name = "Conv";
  Window window;
  int64_t groups = 1;
  std::optional<Unary> activation;

  std::vector<WindowAxis> resolve_axes(const Shape& x, const Shape& filter) const;
  /// Validates the shapes and returns the shape of x * filter, before the epilogue.
  Shape infer_accumulator_shape(const Shape& x, const Shape& filter) const;
  /// Returns x * filter, without the epilogue.
  DoubleTensor compute_accumulators(const DoubleTensor& x, const DoubleTensor& filter) const;

  Types infer_unranked(const Inputs& inputs) const;
  Types infer(const Inputs& inputs) const;
  void evaluate(const Inputs& inputs, Outputs outputs) const;
  Attributes attributes() const;
  bool operator==(const Conv&) const = default;
};

}  // namespace intarsia::ops
