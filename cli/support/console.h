#pragma once

#include <cstdio>
#include <format>
#include <print>
#include <vector>

#include "support/string_utils.h"

/// Logging. Results go to standard output, and diagnostics to standard error.
namespace intarsia::cli {

/// Prints one line to standard error.
template <typename... Args>
void print_note(std::format_string<Args...> format, Args&&... args) {
  std::println(stderr, "{}", escape_control_characters(std::format(format, std::forward<Args>(args)...)));
}

/// Messages for `print_note`, buffered until the caller decides whether to print them.
using Notes = std::vector<std::string>;
void print_notes(const Notes& notes);

/// Prints a message of one or more lines to standard error.
void print_error(std::string_view message);

/// Flushes standard output. Throws on a write error.
void flush_standard_output();

}  // namespace intarsia::cli
