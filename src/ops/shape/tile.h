#pragma once

#include "ir/op.h"

namespace intarsia::ops {

/// (x, repeats): x repeated repeats[i] times along each axis i.
struct Tile {
  static constexpr std::string_view name = "Tile";

  Types infer(const Inputs& inputs) const;
  Layout view(const Inputs& inputs, const Layout& input, size_t output) const;
  bool operator==(const Tile&) const = default;
};

}  // namespace intarsia::ops
