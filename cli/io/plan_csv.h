#pragma once

#include "intarsia/memory_strategy.h"

/// Planning problems in MiniMalloc's CSV format.
namespace intarsia::cli {

struct BlockTable {
  std::vector<std::string> columns;
  std::vector<std::vector<std::string>> rows;  ///< One field per column.
  std::vector<MemBlock> blocks;                ///< One per row, with zero-based ids.
  std::vector<std::string> names;              ///< One per row: the id field, or else the line number.
};

/// Accepts columns in any order and case, delimited by ',', ';', tab or '|'. Errors include the line number.
BlockTable parse_block_table(std::string_view text);

/// Returns `table` as CSV with an additional `offset` column.
std::string format_plan(const BlockTable& table, std::span<const size_t> offsets);

}  // namespace intarsia::cli
