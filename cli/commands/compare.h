#pragma once

#include <optional>

#include "intarsia/description.h"

namespace intarsia::cli {

/// The results of `compare`.
struct Comparison {
  /// The first tensor that exceeds the tolerance or differs in shape.
  struct Divergence {
    NodeDescription node;
    std::string tensor;
    TensorType type;
    std::string description;
  };

  std::vector<std::string> backends;
  size_t matching_tensor_count = 0;  ///< Tensors that match before the divergence.
  double max_relative_error = 0;     ///< Up to and including the divergence.
  std::optional<Divergence> divergence;
};

}  // namespace intarsia::cli
