#include <gtest/gtest.h>

#include <fstream>
#include <map>
#include <sstream>

#include "import/onnx/converter_registry.h"
#include "import/tflite/converter_registry.h"

namespace intarsia {
namespace {

/// Operator names, grouped by their converter's note.
using OperatorsByNote = std::map<std::string_view, std::vector<std::string_view>>;

std::string make_markdown_table(std::string_view note_heading, const OperatorsByNote& groups) {
  std::string table = std::format("| Operators | {} |\n|---|---|\n", note_heading);
  for (const auto& [note, names] : groups) {
    std::string list;
    for (const std::string_view name : names) list += std::format("{}`{}`", list.empty() ? "" : ", ", name);
    table += std::format("| {} | {} |\n", list, note.empty() ? "None" : note);
  }
  return table;
}

/// Replaces the generated section `name` of `page` with `content`.
void fill_section(std::string& page, std::string_view name, const std::string& content) {
  const std::string start_marker = std::format("<!-- generated: {} -->\n", name);
  const size_t marker = page.find(start_marker);
  ASSERT_NE(marker, std::string::npos) << "missing marker: " << start_marker;
  const size_t begin = marker + start_marker.size();
  page.replace(begin, page.find("<!-- end -->", begin) - begin, content);
}

void fill_onnx_sections(std::string& page) {
  OperatorsByNote supported;
  OperatorsByNote unsupported;
  for (const onnx::OpConverter& converter : onnx::get_all_converters())
    (converter.convert ? supported : unsupported)[converter.note].push_back(converter.name);
  fill_section(page, "onnx", make_markdown_table("Limitations", supported));
  fill_section(page, "onnx unsupported", make_markdown_table("Why they are unsupported", unsupported));
}

void fill_tflite_section(std::string& page) {
  OperatorsByNote supported;
  for (const tflite::OpConverter& converter : tflite::get_all_converters())
    supported[converter.note].push_back(converter.name);
  fill_section(page, "tflite", make_markdown_table("Limitations", supported));
}

TEST(Docs, OperatorTablesMatchConverterRegistries) {
  std::ostringstream file;
  file << std::ifstream(INTARSIA_OPERATORS_PAGE).rdbuf();
  std::string page = file.str();
  fill_onnx_sections(page);
  fill_tflite_section(page);

  std::ofstream(INTARSIA_CURRENT_OPERATORS_PAGE) << page;
  EXPECT_TRUE(page == file.str()) << "the page is out of date; run: cp " INTARSIA_CURRENT_OPERATORS_PAGE
                                     " " INTARSIA_OPERATORS_PAGE;
}

}  // namespace
}  // namespace intarsia
