#pragma once

#include "ir/op.h"

namespace intarsia::ops {

/// (shape): offset + scale * r, where r is uniform in [0, 1) or standard normal. With a `seed`, every evaluation
/// returns the same values, because no generator state is kept between runs.
struct Random {
  static constexpr bool is_random = true;
  bool normal = false;
  DataType dtype = DataType::float32;
  double offset = 0;
  double scale = 1;
  std::optional<double> seed;

  std::string_view name() const { return normal ? "RandomNormal" : "RandomUniform"; }
  Types infer(const Inputs& inputs) const;
  Types infer_unranked(const Inputs& inputs) const;
  void evaluate(const Inputs& inputs, Outputs outputs) const;
  Attributes attributes() const;
};

}  // namespace intarsia::ops
