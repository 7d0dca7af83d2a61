#include "support/console.h"

#include <cerrno>
#include <cstring>

#include "support/error.h"
#include "support/string_utils.h"

namespace intarsia::cli {

void print_notes(const Notes& notes) {
  for (const std::string& line : notes) print_note("{}", line);
}

void print_error(std::string_view message) {
  const auto escape_line = [](const auto& line) { return escape_control_characters(std::string_view(line)); };
  // Unlike std::println, fprintf does not throw if standard error is closed.
  std::fprintf(stderr, "error: %s\n", join(message | std::views::split('\n'), escape_line, "\n").c_str());
}

void flush_standard_output() {
  if (std::fflush(stdout) != 0 || std::ferror(stdout)) fail("cannot write the results: {}", std::strerror(errno));
}

}  // namespace intarsia::cli
