#pragma once

#include "ir/op.h"

namespace intarsia::ops {

/// (condition, a, b): condition ? a : b, elementwise. All three inputs broadcast.
struct Where {
  static constexpr std::string_view name = "Where";

  Types infer(const Inputs& inputs) const;
  Types infer_unranked(const Inputs& inputs) const;
  void evaluate(const Inputs& inputs, Outputs outputs) const;
  bool operator==(const Where&) const = default;
};

}  // namespace intarsia::ops
