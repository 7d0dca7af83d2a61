#pragma once

#include "ir/op.h"

namespace intarsia::ops {

/// Concatenates its inputs along `axis`.
struct Concat {
  static constexpr std::string_view name = "Concat";
  int64_t axis = 0;

  Types infer(const Inputs& inputs) const;
  void evaluate(const Inputs& inputs, Outputs outputs) const;
  Attributes attributes() const;
  bool operator==(const Concat&) const = default;
};

}  // namespace intarsia::ops
