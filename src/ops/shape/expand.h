#pragma once

#include "ir/op.h"

namespace intarsia::ops {

/// (x, shape): x broadcast with a tensor of that shape.
struct Expand {
  static constexpr std::string_view name = "Expand";

  Types infer(const Inputs& inputs) const;
  Layout view(const Inputs& inputs, const Layout& input, size_t output) const;
  bool operator==(const Expand&) const = default;
};

}  // namespace intarsia::ops
