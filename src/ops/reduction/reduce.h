#pragma once

#include "ir/op.h"

namespace intarsia::ops {

enum class ReduceKind { sum, mean, min, max, product, l1, l2, sum_square, log_sum, log_sum_exp };

/// (x, axes?): reduces x over `axes`. Empty axes select all axes, or none if `noop_with_empty_axes`.
struct Reduce {
  ReduceKind kind = ReduceKind::sum;
  bool keep_dims = true;
  bool noop_with_empty_axes = false;

  /// Returns a mask of the reduced axes of x, or nullopt if the `axes` input is not known yet.
  std::optional<std::vector<bool>> get_reduced_axes(const Inputs& inputs) const;

  std::string_view name() const;
  Types infer(const Inputs& inputs) const;
  void evaluate(const Inputs& inputs, Outputs outputs) const;
  Attributes attributes() const;
  bool operator==(const Reduce&) const = default;
};

}  // namespace intarsia::ops
