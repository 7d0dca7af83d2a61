#pragma once

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <string_view>

#include "intarsia/error.h"

namespace intarsia::fuzz {

[[noreturn]] inline void report_finding(const char* message) {
  std::fprintf(stderr, "finding: %s\n", message);
  std::abort();
}

/// An Error is the expected result of a malformed file, unless its code is `internal`. Any other exception terminates
/// the process.
template <typename Action>
void ignore_expected_errors(const Action& action) {
  try {
    action();
  } catch (const Error& error) {
    if (error.code() == ErrorCode::internal) report_finding(error.what());
  }
}

/// Does not call fsync, which would dominate the run time.
inline void write_input_file(const std::string& path, const uint8_t* data, size_t size) {
  std::FILE* file = std::fopen(path.c_str(), "wb");
  if (!file || std::fwrite(data, 1, size, file) != size || std::fclose(file) != 0)
    report_finding("cannot write the input file");
}

}  // namespace intarsia::fuzz
