#pragma once

#include "ir/op.h"

namespace intarsia::ops {

/// (indices, depth, values): inserts an axis of size `depth` that holds values[1] at each in-range index, and values[0]
/// elsewhere.
struct OneHot {
  static constexpr std::string_view name = "OneHot";
  int64_t axis = -1;
  bool wrap_negative = true;  ///< Whether a negative index counts from the end.

  Types infer(const Inputs& inputs) const;
  Types infer_unranked(const Inputs& inputs) const;
  void evaluate(const Inputs& inputs, Outputs outputs) const;
  Attributes attributes() const;
  bool operator==(const OneHot&) const = default;
};

}  // namespace intarsia::ops
