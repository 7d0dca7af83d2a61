#pragma once

#include "ir/op.h"

namespace intarsia::ops {

/// Rearranges channels into `block` x `block` spatial blocks. The channel axis is interpreted as [row, column, channel]
/// (DCR), or as [channel, row, column] (CRD) if `channel_major`.
struct DepthToSpace {
  static constexpr std::string_view name = "DepthToSpace";
  int64_t block = 1;
  bool channels_last = false;
  bool channel_major = false;

  Types infer(const Inputs& inputs) const;
  Layout view(const Inputs& inputs, const Layout& input, size_t output) const;
  Attributes attributes() const;
  bool operator==(const DepthToSpace&) const = default;
};

/// Rearranges `block` x `block` spatial blocks into channels, ordered as [row, column, channel].
struct SpaceToDepth {
  static constexpr std::string_view name = "SpaceToDepth";
  int64_t block = 1;
  bool channels_last = false;

  Types infer(const Inputs& inputs) const;
  Layout view(const Inputs& inputs, const Layout& input, size_t output) const;
  Attributes attributes() const;
  bool operator==(const SpaceToDepth&) const = default;
};

}  // namespace intarsia::ops
