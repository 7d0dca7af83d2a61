#pragma once

#include "ops/nn/pool.h"

namespace intarsia::ops {

/// The index in x of each MaxPool result. x and the output are channels last, but the indices follow ONNX: they are
/// flat indices into [N, C, spatial...], with the spatial axes reversed if `column_major`.
struct PoolIndices {
  static constexpr std::string_view name = "MaxPoolIndices";
  Pool pool;
  bool column_major = false;

  Types infer_unranked(const Inputs& /*inputs*/) const { return {TensorType::unranked(DataType::int64)}; }
  Types infer(const Inputs& inputs) const;
  void evaluate(const Inputs& inputs, Outputs outputs) const;
  Attributes attributes() const;
  bool operator==(const PoolIndices&) const = default;
};

}  // namespace intarsia::ops
