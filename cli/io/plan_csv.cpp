#include "io/plan_csv.h"

#include <algorithm>
#include <bit>
#include <charconv>
#include <unordered_map>

#include "io/csv.h"
#include "support/console.h"
#include "support/error.h"
#include "support/string_utils.h"

namespace intarsia::cli {
namespace {

using ColumnIndex = std::optional<size_t>;

ColumnIndex find_column(const CsvRow& header, std::initializer_list<const char*> names) {
  ColumnIndex found;
  for (size_t index = 0; index < header.fields.size(); ++index) {
    const auto matches_field = [&](const char* name) { return equals_ignoring_case(header.fields[index], name); };
    if (std::none_of(names.begin(), names.end(), matches_field)) continue;
    if (found) {
      fail(R"(line {}: columns "{}" and "{}" specify the same field; remove one)", header.line, header.fields[*found],
           header.fields[index]);
    }
    found = index;
  }
  return found;
}

struct BlockColumns {
  explicit BlockColumns(const CsvRow& header)
      : id(find_column(header, {"id", "buffer", "buffer_id"})),
        lower(find_column(header, {"lower", "start", "begin"})),
        upper(find_column(header, {"upper", "end"})),
        size(find_column(header, {"size"})),
        alignment(find_column(header, {"alignment"})),
        offset(find_column(header, {"offset"})),
        is_upper_inclusive(find_column(header, {"end"}).has_value()) {}

  int count_required_columns() const { return lower.has_value() + upper.has_value() + size.has_value(); }

  ColumnIndex id, lower, upper, size, alignment, offset;
  bool is_upper_inclusive;
};

// Returns a reader positioned after the header. Title rows before the header are skipped.
CsvReader read_header(std::string_view text, CsvRow& header) {
  constexpr int max_title_rows = 20;
  for (const char delimiter : {',', ';', '\t', '|'}) {
    CsvReader reader(text, delimiter);
    for (int skipped = 0; skipped <= max_title_rows && reader.read_row(header); ++skipped) {
      const BlockColumns columns(header);
      if (columns.count_required_columns() < 2) continue;
      if (columns.count_required_columns() == 2) {
        fail("line {}: missing required column \"{}\"", header.line,
             !columns.size   ? "size"
             : columns.lower ? "upper"
                             : "lower");
      }
      if (skipped > 0) print_note("skipped the rows before the header on line {}", header.line);
      return reader;
    }
  }
  fail("no header found; the first line must name the columns, as in \"id,lower,upper,size\"");
}

/// Converts "1.2000e+03" to "1200". Returns any other field unchanged, including "1.2e+03", which may have been
/// rounded.
std::string expand_exponent(const std::string& field) {
  const size_t exponent_index = field.find_first_of("eE");
  if (exponent_index == std::string::npos || exponent_index == 0 || field.compare(exponent_index + 1, 1, "+") != 0)
    return field;
  size_t exponent = 0;
  const auto [end, error] = std::from_chars(&field[exponent_index + 2], field.data() + field.size(), exponent);
  const size_t point_index = std::min(field.find('.'), exponent_index);
  const std::string fraction =
      point_index < exponent_index ? field.substr(point_index + 1, exponent_index - point_index - 1) : "";
  const bool is_exact_integer =
      exponent <= fraction.size() && fraction.find_first_not_of('0', exponent) == std::string::npos;
  if (error != std::errc() || end != field.data() + field.size() || !is_exact_integer) return field;
  return field.substr(0, point_index) + fraction.substr(0, exponent);
}

int64_t parse_integer(std::string_view column, const std::string& field) {
  if (field.empty()) fail("{} is empty", column);
  const std::string digits = expand_exponent(field);
  int64_t value = 0;
  const auto [end, error] = std::from_chars(&digits[digits.starts_with('+')], digits.data() + digits.size(), value);
  if (error == std::errc::result_out_of_range) fail("{}={} overflows int64", column, field);
  const std::string_view rest(end, digits.data() + digits.size());
  // Accept "5.0" and "5,00" as 5, but reject "5.000", which is 5000 in many locales.
  const bool is_zero_fraction =
      rest.find_first_of(".,") == 0 && rest.size() != 4 && rest.find_first_not_of('0', 1) == rest.npos;
  if (error != std::errc() || !(rest.empty() || is_zero_fraction)) {
    fail("{} is \"{}\"; expected an integer without separators, exponent or unit", column, field);
  }
  return value;
}

// Also rewrites each numeric entry of `fields` as a decimal integer.
MemBlock parse_block(const CsvRow& header, const BlockColumns& columns, std::vector<std::string>& fields) {
  if (fields.size() > header.fields.size()) {
    fail("row has {} fields, but the header has {}; check for an unquoted delimiter in a value", fields.size(),
         header.fields.size());
  }
  fields.resize(header.fields.size());
  const auto parse_column = [&](ColumnIndex column) {
    const int64_t value = parse_integer(header.fields[*column], fields[*column]);
    fields[*column] = std::to_string(value);
    return value;
  };
  const int64_t lower = parse_column(columns.lower);
  const int64_t upper = parse_column(columns.upper);
  const int64_t size = parse_column(columns.size);
  const int64_t alignment =
      columns.alignment && !fields[*columns.alignment].empty() ? parse_column(columns.alignment) : 1;
  if (upper == INT64_MAX && columns.is_upper_inclusive) fail("end={} plus 1 overflows int64", upper);
  if (upper + columns.is_upper_inclusive <= lower) {
    fail("empty lifetime: {}={} and {}={}{}", header.fields[*columns.lower], lower, header.fields[*columns.upper],
         upper, upper == lower ? "; name the column \"end\" if it is inclusive" : "");
  }
  if (size < 0) fail("size={} is negative", size);
  if (alignment < 1 || !std::has_single_bit<uint64_t>(alignment)) fail("alignment={} is not a power of two", alignment);
  return {0, lower, upper + columns.is_upper_inclusive, static_cast<size_t>(size), static_cast<size_t>(alignment)};
}

bool is_total_row(const std::string& name, size_t size, std::span<const MemBlock> preceding_blocks) {
  if (!equals_ignoring_case(name, "total") && !equals_ignoring_case(name, "sum")) return false;
  for (const MemBlock& block : preceding_blocks) size -= block.size;
  return size == 0 && preceding_blocks.size() > 1;
}

}  // namespace

BlockTable parse_block_table(std::string_view text) {
  CsvRow header;
  CsvReader reader = read_header(text, header);
  const BlockColumns columns(header);
  if (columns.is_upper_inclusive)
    print_note("column \"end\" is inclusive, as in MiniMalloc: the last step at which a block is live");
  if (columns.offset) print_note("column \"offset\" is ignored: all offsets are recomputed");
  if (find_column(header, {"gaps"}))
    print_note("column \"gaps\" is ignored: a block stays allocated for its whole lifetime");

  BlockTable table{.columns = header.fields};
  std::unordered_map<std::string, size_t> lines_by_name;
  for (CsvRow row; reader.read_row(row);) {
    if (row.fields.size() == 1 && (row.fields[0].starts_with('#') || row.fields[0] == "```")) continue;
    MemBlock block =
        with_error_context(std::format("line {}", row.line), [&] { return parse_block(header, columns, row.fields); });
    block.id = table.blocks.size();
    std::string name =
        columns.id && !row.fields[*columns.id].empty() ? row.fields[*columns.id] : std::format("line {}", row.line);
    if (const auto [existing, is_new] = lines_by_name.emplace(name, row.line); !is_new) {
      fail("line {}: duplicate id \"{}\", first used on line {}", row.line, name, existing->second);
    }
    if (is_total_row(name, block.size, table.blocks)) {
      fail("line {}: \"{}\" appears to be a total of the preceding rows; remove it, or rename it if it is a block",
           row.line, name);
    }
    if (columns.offset) row.fields.erase(row.fields.begin() + *columns.offset);
    table.blocks.push_back(block);
    table.names.push_back(std::move(name));
    table.rows.push_back(std::move(row.fields));
  }
  if (columns.offset) table.columns.erase(table.columns.begin() + *columns.offset);
  return table;
}

std::string format_plan(const BlockTable& table, std::span<const size_t> offsets) {
  const auto format_row_with_field = [](std::vector<std::string> fields, std::string last) {
    fields.push_back(std::move(last));
    return format_csv_row(fields);
  };
  std::string text = format_row_with_field(table.columns, "offset");
  for (size_t row = 0; row < table.rows.size(); ++row)
    text += format_row_with_field(table.rows[row], std::to_string(offsets[row]));
  return text;
}

}  // namespace intarsia::cli
