#include "report/markup.h"

#include <utf8cpp/utf8.h>

#include <format>

#include "support/string_utils.h"

namespace intarsia::cli {

std::string escape_markup(std::string_view text) {
  std::string escaped;
  for (const char character : escape_control_characters(utf8::replace_invalid(text))) {
    const bool is_markup = std::string_view("<>&\"'").find(character) != std::string_view::npos;
    escaped += is_markup ? std::format("&#{};", static_cast<int>(character)) : std::string(1, character);
  }
  return escaped;
}

}  // namespace intarsia::cli
