#pragma once

#include "ir/op.h"

namespace intarsia::ops {

/// The int64 index of the largest or smallest element along `axis`. NaN is the largest.
struct ArgMinMax {
  int64_t axis = 0;
  bool largest = true;
  bool keep_dims = true;
  bool select_last_index = false;

  std::string_view name() const { return largest ? "ArgMax" : "ArgMin"; }
  Types infer(const Inputs& inputs) const;
  Types infer_unranked(const Inputs& inputs) const;
  void evaluate(const Inputs& inputs, Outputs outputs) const;
  Attributes attributes() const;
  bool operator==(const ArgMinMax&) const = default;
};

}  // namespace intarsia::ops
