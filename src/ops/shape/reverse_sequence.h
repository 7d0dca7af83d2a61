#pragma once

#include "ir/op.h"

namespace intarsia::ops {

/// (x, lengths): for each index along `batch_axis`, reverses that many leading elements along `time_axis`.
struct ReverseSequence {
  static constexpr std::string_view name = "ReverseSequence";
  int64_t batch_axis = 1;
  int64_t time_axis = 0;

  Types infer(const Inputs& inputs) const;
  void evaluate(const Inputs& inputs, Outputs outputs) const;
  Attributes attributes() const;
  bool operator==(const ReverseSequence&) const = default;
};

}  // namespace intarsia::ops
