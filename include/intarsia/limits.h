#pragma once

#include <cstddef>

namespace intarsia {

/// Resource limits for a model. If one is exceeded, loading or running throws ErrorCode::resource_exhausted with its
/// name. The defaults are far above what real models need. Lower `memory` for untrusted models.
struct Limits {
  /// Nesting depth of subgraphs and function calls. Each level uses a few kilobytes of the caller's stack.
  size_t nesting = 64;
  /// Node count. The nodes of a function or subgraph are counted at each use.
  size_t nodes = 1'000'000;
  /// The rank of a tensor. It cannot exceed the default.
  size_t rank = 64;
  /// Total bytes of a file's constants, including those that constant folding adds. Applies separately to any single
  /// tensor of a run, and to the sum of a stage's arenas and results.
  size_t memory = size_t{64} << 30;
  /// Total bytes of the constants that a file describes but does not store: densified sparse weights and the initial
  /// values of variables.
  size_t generated = size_t{2} << 30;
};

}  // namespace intarsia
