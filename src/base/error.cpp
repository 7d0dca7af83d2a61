#include "base/error.h"

namespace intarsia {

void throw_formatted(ErrorCode code, std::string_view format, std::format_args args) {
  throw Error(code, std::vformat(format, args));
}

void rethrow_with_context(std::string_view context, const Error& error) {
  fail(error.code(), "{}: {}", context, error.what());
}

}  // namespace intarsia
