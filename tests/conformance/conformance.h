#pragma once

#include <gtest/gtest.h>

#include <algorithm>

#include "intarsia/runtime.h"

/// Conformance tests that every plug-in must pass. They use only the public API. Usage: `conformance_test PLUGIN.so`.
namespace intarsia::conformance {

/// Creates a runtime with the plug-in under test.
Runtime make_runtime();
std::string get_plugin_id(const Runtime& runtime);

/// A page-aligned buffer between two guard regions that detect out-of-bounds writes.
class GuardedBuffer {
 public:
  explicit GuardedBuffer(size_t size) : storage_(size + 3 * page_size, guard_byte), size_(size) {}

  std::span<std::byte> bytes() {
    return {storage_.data() + 2 * page_size - reinterpret_cast<uintptr_t>(storage_.data()) % page_size, size_};
  }
  bool is_intact() {
    const auto is_guard = [](std::byte value) { return value == guard_byte; };
    return std::all_of(storage_.data(), bytes().data(), is_guard) &&
           std::all_of(bytes().data() + size_, storage_.data() + storage_.size(), is_guard);
  }

 private:
  static constexpr size_t page_size = 4096;
  static constexpr std::byte guard_byte{0xa5};
  std::vector<std::byte> storage_;
  size_t size_;
};

}  // namespace intarsia::conformance
