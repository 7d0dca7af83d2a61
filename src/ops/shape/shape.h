#pragma once

#include "ir/op.h"

namespace intarsia::ops {

/// The dimensions of x in axes [start, end). The bounds wrap and clamp as in Slice.
struct ShapeOf {
  static constexpr std::string_view name = "Shape";
  static constexpr bool reads_types_only = true;
  int64_t start = 0;
  int64_t end = INT64_MAX;

  /// Returns that range of `shape`.
  std::span<const int64_t> select(const Shape& shape) const;

  Types infer_unranked(const Inputs& inputs) const;
  Types infer(const Inputs& inputs) const;
  void evaluate(const Inputs& inputs, Outputs outputs) const;
  Attributes attributes() const;
  bool operator==(const ShapeOf&) const = default;
};

}  // namespace intarsia::ops
