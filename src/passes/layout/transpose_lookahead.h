#pragma once

#include "passes/pattern_match.h"

namespace intarsia::passes {

/// Whether a Transpose is reachable within a short lookahead, through nodes that transposes can sink through. If
/// `cancels` is not empty, only a Transpose by the inverse of that permutation counts.
bool has_downstream_transpose(const Node& node, const Integers& cancels = {});

}  // namespace intarsia::passes
