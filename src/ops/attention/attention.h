#pragma once

#include "ir/op.h"

namespace intarsia::ops {

/// (q, k, v, mask?): softmax(scale * q @ transpose(k) + mask) @ v.
///
/// q is [..., L, E], k is [..., S, E] and v is [..., S, V]; the leading axes broadcast. The mask has q's dtype and
/// broadcasts with the scores, [..., L, S]. If `causal`, query i attends only to keys 0 to i.
struct Attention {
  static constexpr std::string_view name = "Attention";
  double scale = 1;
  bool causal = false;
  bool zero_masked_rows = false;  ///< A fully masked row (all scores -infinity) produces zeros instead of NaN.

  Types infer(const Inputs& inputs) const;
  void evaluate(const Inputs& inputs, Outputs outputs) const;
  Attributes attributes() const;
  bool operator==(const Attention&) const = default;
};

}  // namespace intarsia::ops
