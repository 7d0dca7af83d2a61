#pragma once

#include "ir/op.h"

namespace intarsia::ops {

/// (x, k) -> (values, int64 indices): the k largest or smallest elements along `axis`, sorted with the most extreme
/// first. Ties are ordered by index, and NaN compares largest.
struct TopK {
  static constexpr std::string_view name = "TopK";
  int64_t axis = -1;
  bool largest = true;

  Types infer(const Inputs& inputs) const;
  Types infer_unranked(const Inputs& inputs) const;
  void evaluate(const Inputs& inputs, Outputs outputs) const;
  Attributes attributes() const;
  bool operator==(const TopK&) const = default;
};

}  // namespace intarsia::ops
