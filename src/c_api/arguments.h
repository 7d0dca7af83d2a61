#pragma once

#include <algorithm>
#include <cstring>
#include <format>

#include "intarsia/binding.h"
#include "intarsia/c_api.h"
#include "intarsia/error.h"

/// Argument validation for the C API. Each check throws an Error that names the argument.
namespace intarsia::c_api {

template <typename... Args>
[[noreturn]] void fail_invalid_argument(std::format_string<const Args&...> format, const Args&... args) {
  throw Error(ErrorCode::invalid_argument, std::vformat(format.get(), std::make_format_args(args...)));
}

template <typename T>
T* require_non_null(T* pointer, const char* name) {
  if (!pointer) fail_invalid_argument("`{}` is null", name);
  return pointer;
}

/// Checks an out parameter and zeroes it, so that it is null if the call fails.
template <typename T>
T& reset_out_parameter(T* pointer, const char* name) {
  return *require_non_null(pointer, name) = T{};
}

template <typename T>
std::span<const T> to_span(const T* items, size_t count, const char* name) {
  if (!items && count > 0) fail_invalid_argument("`{}` is null, but its count is {}", name, count);
  return {items, count};
}

std::vector<std::string> copy_strings(const char* const* items, size_t count, const char* name);

/// Copies the caller's options struct, which is smaller if compiled with an older header and larger with a newer one.
template <typename Options>
Options copy_options(const Options* c_options) {
  Options options{};
  if (!c_options) return options;
  const size_t size = c_options->size;
  if (size == 0 || size % sizeof(size_t) != 0 || size > 4096) {
    fail_invalid_argument("the options' `size` is {}; set it to the size of the struct, {}", size, sizeof(Options));
  }
  const std::span bytes(reinterpret_cast<const char*>(c_options), size);
  const size_t known_size = std::min(size, sizeof(Options));
  if (std::any_of(bytes.begin() + known_size, bytes.end(), [](char byte) { return byte != 0; })) {
    throw Error(ErrorCode::unsupported, "the options set a field that this version of Intarsia does not support");
  }
  std::memcpy(&options, c_options, known_size);
  return options;
}

constexpr bool is_dtype(IntarsiaDataType dtype) { return dtype >= 0 && dtype <= INTARSIA_BOOL; }

/// The tensor's `name` if it is set, and otherwise its `index` in the array.
inline PortKey make_port_key(const IntarsiaTensor& tensor, size_t index) {
  return tensor.name ? PortKey(tensor.name) : PortKey(index);
}

/// Errors from these two functions identify the tensor by `role` and `port`.
std::span<const int64_t> get_checked_shape(const IntarsiaTensor& tensor, const char* role, const PortKey& port);
/// Also checks `dtype`, and that `size` is large enough for the shape.
HostView<void> make_checked_view(const IntarsiaTensor& tensor, const char* role, const PortKey& port);

}  // namespace intarsia::c_api
