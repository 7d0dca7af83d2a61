#include "io/csv.h"

#include <algorithm>

#include "support/error.h"
#include "support/string_utils.h"

namespace intarsia::cli {

bool CsvReader::read_row(CsvRow& row) {
  row.fields.clear();
  while (row.fields.empty() && !text_.empty()) {
    row.line = line_;
    row.fields.push_back(read_field());
    while (text_.starts_with(delimiter_)) {
      text_.remove_prefix(1);
      row.fields.push_back(read_field());
    }
    text_.remove_prefix(text_.starts_with("\r\n") ? 2 : std::min<size_t>(text_.size(), 1));
    ++line_;
    while (!row.fields.empty() && row.fields.back().empty()) row.fields.pop_back();
  }
  return !row.fields.empty();
}

std::string CsvReader::read_field() {
  std::string field;
  text_.remove_prefix(std::min(text_.find_first_not_of(' '), text_.size()));
  if (text_.starts_with('"')) append_quoted(field);
  const char terminators[] = {delimiter_, '\r', '\n'};
  const size_t length = std::min(text_.find_first_of({terminators, sizeof(terminators)}), text_.size());
  field += text_.substr(0, length);
  text_.remove_prefix(length);
  return trim_whitespace(field);
}

void CsvReader::append_quoted(std::string& field) {
  for (bool is_escaped_quote = false; text_.starts_with('"'); is_escaped_quote = true) {
    const size_t closing_quote = text_.find('"', 1);
    if (closing_quote == std::string_view::npos) fail("line {}: unterminated quoted field", line_);
    field.append(is_escaped_quote ? "\"" : "").append(text_.substr(1, closing_quote - 1));
    text_.remove_prefix(closing_quote + 1);
  }
  line_ += std::count(field.begin(), field.end(), '\n');
}

std::string format_csv_row(const std::vector<std::string>& fields) {
  const auto quote_field = [](const std::string& field) {
    if (field.find_first_of(",\"\r\n") == std::string::npos) return field;
    std::string text = "\"";
    for (const char character : field) text.append(character == '"' ? 2 : 1, character);
    return text + '"';
  };
  return join(fields, quote_field, ",") + '\n';
}

}  // namespace intarsia::cli
