#pragma once

#include "intarsia/memory_strategy.h"

namespace intarsia::cli {

/// The layout of an arena over time.
struct ArenaDiagram {
  struct Block {
    std::string name;
    MemBlock allocation;  ///< `offset` is relative to the arena.
    bool is_scratch = false;
  };
  /// A step that computes several nodes with depth-first tiling, a few rows at a time.
  struct Band {
    int64_t step = 0;
    std::string label;
  };

  std::string title;
  size_t size = 0;
  std::vector<Block> blocks;
  std::vector<Band> bands;
};

/// Returns an `<svg>` element, also valid as a standalone file. It shows a rectangle per block, the live bytes at each
/// step, and their peak, which is the lower bound.
std::string format_svg(const ArenaDiagram& diagram);

}  // namespace intarsia::cli
