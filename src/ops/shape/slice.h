#pragma once

#include "ir/op.h"

namespace intarsia::ops {

/// (x, starts, ends, axes?, steps?), with ONNX's wrapping and clamping of indices.
struct Slice {
  static constexpr std::string_view name = "Slice";

  Types infer(const Inputs& inputs) const;
  Layout view(const Inputs& inputs, const Layout& input, size_t output) const;
  bool operator==(const Slice&) const = default;
};

/// (x, sizes?): `count` consecutive chunks along `axis`. By default they are equal, except that the last may be
/// smaller.
struct Split {
  static constexpr std::string_view name = "Split";
  int64_t axis = 0;
  int64_t count = 1;

  Types infer_unranked(const Inputs& inputs) const;
  Attributes attributes() const;
  Types infer(const Inputs& inputs) const;
  Layout view(const Inputs& inputs, const Layout& input, size_t output) const;
  bool operator==(const Split&) const = default;
};

}  // namespace intarsia::ops
