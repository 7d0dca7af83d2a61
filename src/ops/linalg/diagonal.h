#pragma once

#include "ir/op.h"

namespace intarsia::ops {

/// The diagonal of axes `first` and `second`, which must have equal sizes. Axis `second` is removed.
struct Diagonal {
  static constexpr std::string_view name = "Diagonal";
  int64_t first = 0;
  int64_t second = 1;

  Types infer(const Inputs& inputs) const;
  Layout view(const Inputs& inputs, const Layout& input, size_t output) const;
  Attributes attributes() const;
  bool operator==(const Diagonal&) const = default;
};

}  // namespace intarsia::ops
