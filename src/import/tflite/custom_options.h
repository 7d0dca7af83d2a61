#pragma once

#include <span>

#include "intarsia/attribute.h"

namespace intarsia::tflite {

/// Returns the numbers, strings and number lists in a custom operator's FlexBuffers map. Options in any other format
/// are returned as raw bytes in one string attribute, "options".
Attributes parse_custom_options(std::span<const std::byte> options);

/// Returns the option `name` if it holds a T, otherwise null.
template <typename T>
const T* find_option(const Attributes& options, std::string_view name) {
  for (const Attribute& option : options) {
    if (option.name == name) return std::get_if<T>(&option.value);
  }
  return nullptr;
}

}  // namespace intarsia::tflite
