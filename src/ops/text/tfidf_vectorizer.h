#pragma once

#include <map>

#include "ir/op.h"

namespace intarsia::ops {

/// Counts each n-gram of `columns` in each row of integer tokens along x's last axis, into `width` float32 columns.
/// Skip-grams count too: tokens may be evenly spaced, with up to `max_skip` tokens between neighbors.
struct TfIdfVectorizer {
  static constexpr std::string_view name = "NgramCounts";
  std::map<std::vector<int64_t>, int64_t> columns;  ///< N-gram to output column, in [0, width).
  int64_t width = 0;
  int64_t max_skip = 0;

  Types infer(const Inputs& inputs) const;
  Types infer_unranked(const Inputs& /*inputs*/) const { return {TensorType::unranked(DataType::float32)}; }
  void evaluate(const Inputs& inputs, Outputs outputs) const;
};

}  // namespace intarsia::ops
