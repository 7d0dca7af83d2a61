#pragma once

#include "ir/op.h"

namespace intarsia::ops {

enum class PadMode { constant, edge, reflect, symmetric, wrap };

/// (x, pads, value?, axes?). `pads` lists the begin pad of every axis, then the end pad of every axis. A negative pad
/// crops.
struct Pad {
  static constexpr std::string_view name = "Pad";
  PadMode mode = PadMode::constant;

  /// Returns `pads` expanded to all axes of x, or nullopt if it is not known yet.
  std::optional<std::vector<int64_t>> resolve_pads(const Inputs& inputs) const;

  Types infer(const Inputs& inputs) const;
  void evaluate(const Inputs& inputs, Outputs outputs) const;
  Attributes attributes() const;
  bool operator==(const Pad&) const = default;
};

}  // namespace intarsia::ops
