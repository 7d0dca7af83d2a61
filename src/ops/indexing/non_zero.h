#pragma once

#include "ir/op.h"

namespace intarsia::ops {

/// The indices of x's non-zero elements in row-major order, as int64 [rank, count].
struct NonZero {
  static constexpr std::string_view name = "NonZero";

  Types infer(const Inputs& inputs) const;
  Types infer_unranked(const Inputs& inputs) const;
  std::vector<TensorPtr> compute(const Inputs& inputs) const;
  bool operator==(const NonZero&) const = default;
};

}  // namespace intarsia::ops
