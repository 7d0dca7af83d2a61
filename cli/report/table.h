#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace intarsia::cli {

using Table = std::vector<std::vector<std::string>>;
/// Prints `rows` as aligned columns, one per character of `alignment`: '<' for left and '>' for right.
void print_table(std::string_view alignment, const Table& rows);

}  // namespace intarsia::cli
