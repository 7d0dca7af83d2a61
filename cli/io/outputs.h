#pragma once

#include "intarsia/model.h"
#include "support/console.h"

/// Collects, formats and saves a run's outputs.
namespace intarsia::cli {

struct Output {
  std::string name;
  TensorHandle tensor;  ///< Owns its memory. Its type is never quantized.
};

/// Returns the outputs in model order. Unless `raw`, dequantizes quantized outputs to float32 and records that in
/// `notes`.
std::vector<Output> collect_outputs(const Model& model, const Results& results, bool raw, Notes& notes);

/// Returns the name, type and first values of `output` on one line.
std::string format_output(const Output& output);

/// Writes .npy if `path` has that extension, otherwise .npz.
void save_outputs(const std::string& path, const std::vector<Output>& outputs);

}  // namespace intarsia::cli
