#include "import/onnx/protobuf_reader.h"

#include <cstring>
#include <protozero/pbf_reader.hpp>

#include "base/error.h"

namespace intarsia::onnx {
namespace {

[[noreturn]] void fail_malformed(const protozero::exception& error) {
  fail(ErrorCode::invalid_model, "malformed protobuf ({})", error.what());
}

Field read_field(protozero::pbf_reader& reader) {
  const uint32_t number = reader.tag();
  switch (reader.wire_type()) {
    case protozero::pbf_wire_type::varint: return {number, Field::WireType::varint, reader.get_uint64(), {}};
    case protozero::pbf_wire_type::length_delimited: {
      const protozero::data_view view = reader.get_view();
      return {number, Field::WireType::length_delimited, 0, {view.data(), view.size()}};
    }
    default: {
      const char* begin = reader.data().data();
      reader.skip();
      return {number, Field::WireType::fixed, 0, {begin, reader.data().data()}};
    }
  }
}

}  // namespace

void Field::check_wire_type(bool is_expected) const {
  if (!is_expected) fail(ErrorCode::invalid_model, "malformed protobuf (field {} has the wrong wire type)", number_);
}

int64_t Field::get_int64() const {
  check_wire_type(wire_type_ == WireType::varint);
  return static_cast<int64_t>(varint_);
}

std::string_view Field::bytes() const {
  check_wire_type(wire_type_ == WireType::length_delimited);
  return bytes_;
}

void Field::append_integers(std::vector<int64_t>& values) const {
  if (wire_type_ != WireType::length_delimited) return values.push_back(get_int64());
  try {
    const char* end = bytes_.data() + bytes_.size();
    for (const char* next = bytes_.data(); next != end;) {
      values.push_back(static_cast<int64_t>(protozero::decode_varint(&next, end)));
    }
  } catch (const protozero::exception& error) {
    fail_malformed(error);
  }
}

void Field::append_floats(std::vector<double>& values) const {
  check_wire_type(fixed_width_bytes().size() % sizeof(float) == 0);
  for (size_t offset = 0; offset < bytes_.size(); offset += sizeof(float)) {
    float value = 0;
    std::memcpy(&value, bytes_.data() + offset, sizeof(float));
    values.push_back(value);
  }
}

std::string_view Field::fixed_width_bytes() const {
  check_wire_type(wire_type_ != WireType::varint);
  return bytes_;
}

void for_each_field(std::string_view message, FunctionRef<void(const Field&)> visit) {
  try {
    for (protozero::pbf_reader reader(message.data(), message.size()); reader.next();) visit(read_field(reader));
  } catch (const protozero::exception& error) {
    fail_malformed(error);
  }
}

bool is_truncated_message(std::string_view message) {
  try {
    for (protozero::pbf_reader reader(message.data(), message.size()); reader.next();) reader.skip();
    return false;
  } catch (const protozero::end_of_buffer_exception&) {
    return true;
  } catch (const protozero::exception&) {
    return false;
  }
}

}  // namespace intarsia::onnx
