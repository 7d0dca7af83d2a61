#pragma once

#include "ir/op.h"

namespace intarsia::ops {

/// (num_mel_bins, dft_length, sample_rate, lower_edge_hertz, upper_edge_hertz) -> [dft_length / 2 + 1, num_mel_bins]:
/// triangular filters, evenly spaced on the mel scale, with vertices on integer frequency bins, as in ONNX.
struct MelWeightMatrix {
  static constexpr std::string_view name = "MelWeightMatrix";
  DataType dtype = DataType::float32;

  Types infer_unranked(const Inputs& inputs) const { return infer(inputs); }
  Types infer(const Inputs& inputs) const;
  void evaluate(const Inputs& inputs, Outputs outputs) const;
  Attributes attributes() const;
  bool operator==(const MelWeightMatrix&) const = default;
};

}  // namespace intarsia::ops
