#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "base/function_ref.h"

namespace intarsia::onnx {

/// One field of a protobuf message. Accessors throw ErrorCode::invalid_model if the wire type does not match.
class Field {
 public:
  enum class WireType { varint, fixed, length_delimited };

  Field(uint32_t number, WireType wire_type, uint64_t varint, std::string_view bytes)
      : number_(number), wire_type_(wire_type), varint_(varint), bytes_(bytes) {}

  uint32_t number() const { return number_; }
  int64_t get_int64() const;
  /// A string, or a nested message. It points into the enclosing message.
  std::string_view bytes() const;

  /// These accept both packed and unpacked repeated fields.
  void append_integers(std::vector<int64_t>& values) const;
  void append_floats(std::vector<double>& values) const;
  /// The raw bytes of fixed32 or fixed64 values.
  std::string_view fixed_width_bytes() const;

 private:
  void check_wire_type(bool is_expected) const;

  uint32_t number_;
  WireType wire_type_;
  uint64_t varint_;
  std::string_view bytes_;
};

/// Visits a message's fields in order. Throws ErrorCode::invalid_model if it is malformed.
void for_each_field(std::string_view message, FunctionRef<void(const Field&)> visit);

/// Whether `message` is well formed except that its last field extends past the end.
bool is_truncated_message(std::string_view message);

}  // namespace intarsia::onnx
