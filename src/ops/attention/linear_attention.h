#pragma once

#include "ir/op.h"

namespace intarsia::ops {

/// (q [N, T, Q, K], k [N, T, H, K], v [N, T, H, V], state? [N, H, K, V], decay? [N, T, H, K or 1],
/// rate? [N, T, H or 1]) -> (y [N, T, Q, V], final state). Each head has a state matrix S, shared by Q / H query heads.
/// At each time step:
///
///   S = exp(decay) * S;  v = rate * (v - k @ S), if there is a rate;  S += outer(k, v);  y = scale * q @ S
struct LinearAttention {
  static constexpr std::string_view name = "LinearAttention";
  double scale = 0;  ///< 0 selects 1 / sqrt(K).

  Types infer_unranked(const Inputs& inputs) const;
  Types infer(const Inputs& inputs) const;
  void evaluate(const Inputs& inputs, Outputs outputs) const;
  Attributes attributes() const;
  bool operator==(const LinearAttention&) const = default;
};

}  // namespace intarsia::ops
