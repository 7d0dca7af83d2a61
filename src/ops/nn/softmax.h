#pragma once

#include "ir/op.h"

namespace intarsia::ops {

/// exp(x) / sum(exp(x)) along `axis`, or its logarithm if `log`.
struct Softmax {
  int64_t axis = -1;
  bool log = false;

  std::string_view name() const { return log ? "LogSoftmax" : "Softmax"; }
  Types infer(const Inputs& inputs) const;
  void evaluate(const Inputs& inputs, Outputs outputs) const;
  Attributes attributes() const;
  bool operator==(const Softmax&) const = default;
};

/// Replaces `row` with its softmax, or its log-softmax if `log`.
void softmax_in_place(std::span<double> row, bool log = false);

}  // namespace intarsia::ops
