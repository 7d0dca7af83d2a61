#pragma once

#include "ir/op.h"

namespace intarsia::ops {

/// Converts each element to dtype `to`.
struct Cast {
  static constexpr std::string_view name = "Cast";
  DataType to = DataType::float32;

  Types infer_unranked(const Inputs& inputs) const;
  Types infer(const Inputs& inputs) const;
  void evaluate(const Inputs& inputs, Outputs outputs) const;
  Attributes attributes() const;
  bool operator==(const Cast&) const = default;
};

/// Reinterprets each element's bits as dtype `to`, which must have the same size.
struct BitCast {
  static constexpr std::string_view name = "BitCast";
  DataType to = DataType::float32;

  Types infer_unranked(const Inputs& inputs) const { return infer(inputs); }
  Types infer(const Inputs& inputs) const;
  void evaluate(const Inputs& inputs, Outputs outputs) const;
  Attributes attributes() const { return Cast{to}.attributes(); }
  bool operator==(const BitCast&) const = default;
};

}  // namespace intarsia::ops
