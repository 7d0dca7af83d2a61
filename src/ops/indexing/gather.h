#pragma once

#include "ir/op.h"

namespace intarsia::ops {

/// (x, indices): selects slices of x along `axis`. A negative index counts from the end, and an out-of-range index is
/// an error. x and `indices` share their first `batch_dims` axes.
struct Gather {
  static constexpr std::string_view name = "Gather";
  int64_t axis = 0;
  int64_t batch_dims = 0;

  Types infer(const Inputs& inputs) const;
  void evaluate(const Inputs& inputs, Outputs outputs) const;
  Attributes attributes() const;
  bool operator==(const Gather&) const = default;
};

}  // namespace intarsia::ops
