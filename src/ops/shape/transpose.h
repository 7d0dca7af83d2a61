#pragma once

#include "ir/op.h"

namespace intarsia::ops {

/// Axis i of the result is axis `permutation[i]` of x. An empty permutation reverses the axes.
struct Transpose {
  static constexpr std::string_view name = "Transpose";
  std::vector<int64_t> permutation;

  /// [N, C, spatial...] to [N, spatial..., C], and back.
  static Transpose to_channels_last(int64_t rank);
  static Transpose to_channels_first(int64_t rank);

  Types infer_unranked(const Inputs& inputs) const;
  Attributes attributes() const;
  Types infer(const Inputs& inputs) const;
  Layout view(const Inputs& inputs, const Layout& input, size_t output) const;
  bool operator==(const Transpose&) const = default;
};

}  // namespace intarsia::ops
