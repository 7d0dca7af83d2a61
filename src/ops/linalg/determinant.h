#pragma once

#include "ir/op.h"

namespace intarsia::ops {

/// The determinant of each matrix in x's last two axes.
struct Determinant {
  static constexpr std::string_view name = "Determinant";

  Types infer(const Inputs& inputs) const;
  void evaluate(const Inputs& inputs, Outputs outputs) const;
  bool operator==(const Determinant&) const = default;
};

}  // namespace intarsia::ops
