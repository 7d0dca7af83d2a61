#pragma once

#include "ir/op.h"

namespace intarsia::ops {

/// x -> (values, first indices, inverse indices, counts): the distinct slices along `axis`, or the distinct elements.
/// They are in ascending order if `sorted`, else in order of first occurrence. The last three are int64 vectors.
struct Unique {
  static constexpr std::string_view name = "Unique";
  std::optional<int64_t> axis;
  bool sorted = true;

  Types infer(const Inputs& inputs) const;
  Types infer_unranked(const Inputs& inputs) const;
  std::vector<TensorPtr> compute(const Inputs& inputs) const;
  Attributes attributes() const;
  bool operator==(const Unique&) const = default;
};

}  // namespace intarsia::ops
