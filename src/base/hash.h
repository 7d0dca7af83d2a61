#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace intarsia {

/// Mixes `value` into the hash `seed`. The high bits of the result are the best distributed, so index a table by them.
constexpr uint64_t combine_hash(uint64_t seed, uint64_t value) {
  return ((seed ^ (seed >> 29)) + value) * 0x9e3779b97f4a7c15;
}

/// A 128-bit xxHash of a sequence of chunks. It detects accidental changes and is not cryptographic.
class Digest {
 public:
  Digest& add(std::span<const std::byte> chunk);
  Digest& add(std::string_view chunk) { return add(std::as_bytes(std::span(chunk))); }
  Digest& add(uint64_t number) { return add(std::as_bytes(std::span(&number, 1))); }

  /// 32 hexadecimal digits.
  std::string to_hex() const;
  bool operator==(const Digest&) const = default;

 private:
  uint64_t low_ = 0;
  uint64_t high_ = 0;
};

/// The GNU build ID of the executable or shared library that contains this code. Empty if it has none.
std::span<const std::byte> get_build_id();

}  // namespace intarsia
