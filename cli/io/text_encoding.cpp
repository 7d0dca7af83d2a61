#include "io/text_encoding.h"

#include <utf8cpp/utf8.h>

#include <bit>
#include <cstring>

#include "support/error.h"

namespace intarsia::cli {
namespace {

[[noreturn]] void fail_invalid_utf16() { fail("the file is not valid UTF-16; save it as UTF-8"); }

/// `bytes` starts with a UTF-16 byte-order mark.
std::string convert_utf16_to_utf8(std::string_view bytes) {
  if (bytes.size() % 2 != 0) fail_invalid_utf16();
  std::u16string code_units(bytes.size() / 2, 0);
  std::memcpy(code_units.data(), bytes.data(), bytes.size());
  if (code_units[0] != u'\ufeff') {
    for (char16_t& code_unit : code_units) code_unit = std::byteswap(code_unit);
  }
  try {
    return utf8::utf16to8(std::u16string_view(code_units).substr(1));
  } catch (const utf8::invalid_utf16&) {
    fail_invalid_utf16();
  }
}

}  // namespace

std::string convert_to_utf8(std::string_view text) {
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff")) return convert_utf16_to_utf8(text);
  return std::string(text.substr(utf8::starts_with_bom(text) ? sizeof utf8::bom : 0));
}

}  // namespace intarsia::cli
