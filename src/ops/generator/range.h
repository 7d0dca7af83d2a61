#pragma once

#include "ir/op.h"

namespace intarsia::ops {

/// (start, limit, delta): the sequence start + i * delta, up to but excluding `limit`.
struct Range {
  static constexpr std::string_view name = "Range";

  Types infer(const Inputs& inputs) const;
  Types infer_unranked(const Inputs& inputs) const;
  void evaluate(const Inputs& inputs, Outputs outputs) const;
  bool operator==(const Range&) const = default;
};

}  // namespace intarsia::ops
