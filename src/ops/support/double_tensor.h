#pragma once

#include "ir/op_inputs.h"

namespace intarsia::ops {

/// A row-major tensor of doubles, the working type of the reference kernels. Dot products of quantized values are exact
/// in double, so integer operators reuse the float operators' definitions.
struct DoubleTensor {
  Shape shape;
  std::vector<double> values;

  static DoubleTensor from_tensor(ConstTensorRef tensor) { return {tensor.shape(), tensor.to_doubles()}; }
  static DoubleTensor make_filled(Shape shape, double value = 0);

  DoubleTensor permute_axes(std::span<const int64_t> permutation) const;
  /// NumPy-style broadcast. The shape must already be broadcastable to `target`.
  DoubleTensor broadcast_to(const Shape& target) const;
};

/// Throws unless input 0 is floating-point, and each input in `indices` is omitted or has the same dtype.
void require_floats(const Inputs& inputs, std::initializer_list<size_t> indices = {});

/// Throws unless `shape` broadcasts unidirectionally to `target`. `what` names the tensor in the error.
void require_broadcasts_to(std::string_view what, const Shape& shape, const Shape& target);

/// Throws unless input `index` is omitted or has shape `expected`. `what` names it in the error.
void require_shape(const Inputs& inputs, size_t index, std::string_view what, const Shape& expected);

}  // namespace intarsia::ops
