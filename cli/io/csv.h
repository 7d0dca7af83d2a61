#pragma once

#include <string>
#include <string_view>
#include <vector>

/// Delimited text with RFC 4180 quoting.
namespace intarsia::cli {

struct CsvRow {
  size_t line = 0;
  std::vector<std::string> fields;  ///< Trimmed. Trailing empty fields are removed.
};

/// Reads non-blank rows one at a time. `text` must outlive the reader. Debian's libraries do not fit: libcsv is LGPL,
/// and fast-cpp-csv-parser rejects a quote inside an unquoted field.
class CsvReader {
 public:
  CsvReader(std::string_view text, char delimiter) : text_(text), delimiter_(delimiter) {}

  /// Returns false at the end of the text. Throws on an unterminated quoted field.
  bool read_row(CsvRow& row);

 private:
  std::string read_field();
  void append_quoted(std::string& field);

  std::string_view text_;
  char delimiter_;
  size_t line_ = 1;
};

/// Returns one comma-separated line.
std::string format_csv_row(const std::vector<std::string>& fields);

}  // namespace intarsia::cli
