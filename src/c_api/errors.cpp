#include "c_api/errors.h"

#include <cstring>
#include <new>

#include "intarsia/error.h"

namespace intarsia::c_api {
namespace {

static_assert(static_cast<int>(ErrorCode::invalid_argument) == INTARSIA_INVALID_ARGUMENT &&
              static_cast<int>(ErrorCode::internal) == INTARSIA_INTERNAL_ERROR);

constexpr IntarsiaError out_of_memory{INTARSIA_RESOURCE_EXHAUSTED, "out of memory"};

/// One allocation holds the error struct followed by its message.
const IntarsiaError* make_error(IntarsiaStatus status, const char* message) noexcept {
  const size_t size = std::strlen(message) + 1;
  auto* block = static_cast<char*>(::operator new(sizeof(IntarsiaError) + size, std::nothrow));
  if (!block) return &out_of_memory;
  char* text = block + sizeof(IntarsiaError);
  std::memcpy(text, message, size);
  return new (block) IntarsiaError{status, text};
}

}  // namespace

const IntarsiaError* convert_current_exception() noexcept {
  try {
    throw;
  } catch (const Error& error) {
    return make_error(static_cast<IntarsiaStatus>(error.code()), error.what());
  } catch (const std::bad_alloc&) {
    return &out_of_memory;
  } catch (const std::length_error&) {
    return &out_of_memory;
  } catch (const std::exception& error) {
    return make_error(INTARSIA_INTERNAL_ERROR, error.what());
  } catch (...) {
    return make_error(INTARSIA_INTERNAL_ERROR, "unknown exception type");
  }
}

}  // namespace intarsia::c_api

void intarsia_error_destroy(const IntarsiaError* error) {
  if (error != &intarsia::c_api::out_of_memory) ::operator delete(const_cast<IntarsiaError*>(error));
}
