#include "import/onnx/tensor_proto.h"

#include <algorithm>
#include <charconv>

#include "base/checked_math.h"
#include "import/onnx/element_type.h"
#include "import/onnx/protobuf_reader.h"
#include "ops/support/element_iteration.h"
#include "ops/support/operand_checks.h"
#include "ops/support/subbyte_unpack.h"

namespace intarsia::onnx {
namespace {

struct TensorFields {
  std::string_view name;
  Shape shape;
  int64_t element_type = 0;
  std::optional<std::string_view> raw;
  std::vector<std::string_view> fixed_width;  ///< Chunks of float_data or double_data.
  std::vector<int64_t> varints;               ///< int32_data, int64_data or uint64_data.
  bool is_external = false;
  std::map<std::string_view, std::string_view> external;
};

void decode_external_entry(std::string_view message, TensorFields& fields) {
  std::string_view key;
  std::string_view value;
  for_each_field(message, [&](const Field& field) { (field.number() == 1 ? key : value) = field.bytes(); });
  fields.external[key] = value;
}

TensorFields decode_tensor_fields(std::string_view message) {
  TensorFields fields;
  for_each_field(message, [&](const Field& field) {
    switch (field.number()) {
      case 1: field.append_integers(fields.shape); break;
      case 2: fields.element_type = field.get_int64(); break;
      case 4:
      case 10: fields.fixed_width.push_back(field.fixed_width_bytes()); break;
      case 5:
      case 7:
      case 11: field.append_integers(fields.varints); break;
      case 8: fields.name = field.bytes(); break;
      case 9: fields.raw = field.bytes(); break;
      case 13: decode_external_entry(field.bytes(), fields); break;
      case 14: fields.is_external = field.get_int64() == 1; break;
      default: break;
    }
  });
  return fields;
}

TensorType make_validated_type(DataType dtype, Shape shape) {
  INTARSIA_REQUIRE(std::ranges::all_of(shape, [](int64_t dim) { return dim >= 0; }),
                   "shape {} has a negative dimension", to_string(shape));
  return ops::make_rearranged_type({dtype}, std::move(shape));
}

uint64_t parse_external_data_entry(const TensorFields& fields, std::string_view key, uint64_t default_value) {
  const auto entry = fields.external.find(key);
  if (entry == fields.external.end()) return default_value;
  const std::string_view text = entry->second;
  uint64_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  INTARSIA_REQUIRE(error == std::errc() && end == text.data() + text.size(),
                   "external data {} must be a non-negative integer, got \"{}\"", key, text);
  return number;
}

/// Reads the tensor in its storage type, which is uint8 for sub-byte integers.
TensorPtr read_raw_tensor(const TensorFields& fields, const TensorType& type, WeightSource& source) {
  const auto borrow_tensor = [&](WeightBytes weight) {
    return Tensor::borrow(type, weight.bytes, std::move(weight.owner));
  };
  if (fields.is_external) {
    INTARSIA_REQUIRE(fields.external.contains("location"), "external_data has no location entry");
    // Some exporters write length=0 to mean the tensor's byte size.
    const uint64_t length = parse_external_data_entry(fields, "length", 0);
    return borrow_tensor(source.borrow_external(fields.external.at("location"),
                                                parse_external_data_entry(fields, "offset", 0),
                                                length == 0 ? type.byte_size() : length));
  }
  if (fields.raw) return borrow_tensor(source.borrow_embedded(*fields.raw));
  if (fields.fixed_width.size() == 1) return borrow_tensor(source.borrow_embedded(fields.fixed_width[0]));
  if (type.dtype == DataType::float32 || type.dtype == DataType::float64) {
    std::string joined;
    for (const std::string_view chunk : fields.fixed_width) joined += chunk;
    return borrow_tensor({std::as_bytes(std::span(joined))})->to_owned();
  }
  // int32_data stores a 16-bit float as its bit pattern.
  const TensorType varint_type{is_floating(type.dtype) ? DataType::uint16 : type.dtype, type.shape};
  return Tensor::from_int64s(varint_type, fields.varints)->reinterpret_as(type);
}

DecodedTensor decode_dense_tensor(std::string_view message, WeightSource& source) {
  const TensorFields fields = decode_tensor_fields(message);
  const auto [dtype, bits] = to_element_type(fields.element_type);
  const TensorType type = make_validated_type(dtype, fields.shape);
  if (bits != 0) {
    const TensorPtr packed =
        read_raw_tensor(fields, {DataType::uint8, {ceil_div(type.element_count(), 8 / bits)}}, source);
    return {fields.name, ops::unpack_subbyte_integers(type, {packed->ref().data(), packed->type().byte_size()}, bits),
            bits};
  }
  return {fields.name, ops::canonicalize_booleans(read_raw_tensor(fields, type, source))};
}

DecodedTensor decode_sparse_tensor(std::string_view message, WeightSource& source, LimitTracker& limit_tracker) {
  DecodedTensor values;
  TensorPtr index_tensor;
  Shape shape;
  for_each_field(message, [&](const Field& field) {
    if (field.number() == 1) values = decode_dense_tensor(field.bytes(), source);
    if (field.number() == 2) index_tensor = decode_dense_tensor(field.bytes(), source).tensor;
    if (field.number() == 3) field.append_integers(shape);
  });
  INTARSIA_REQUIRE(values.tensor && index_tensor, "a sparse tensor requires both values and indices");
  const TensorType type = make_validated_type(values.tensor->type().dtype, shape);
  limit_tracker.add_generated(type);

  // An index is either one row-major offset or a row of coordinates.
  const ConstTensorRef indices = index_tensor->ref();
  const Shape index_dims = indices.rank() == 2 ? shape : Shape{type.element_count()};
  const int64_t count = values.tensor->ref().size();
  INTARSIA_REQUIRE(indices.size() == count * std::ssize(index_dims),
                   "sparse tensor has {} values, which does not match indices {}", count, to_string(indices.type()));
  const auto dense = Tensor::allocate(type);
  std::memset(dense->mutable_ref().data(), 0, type.byte_size());
  for (int64_t n = 0, next = 0; n < count; ++n) {
    int64_t offset = 0;
    for (const int64_t dim : index_dims) offset = offset * dim + ops::wrap_index(indices.get_int64(next++), dim);
    ops::copy_element_range(values.tensor->ref(), n, dense->mutable_ref(), offset);
  }
  return {values.name, dense, values.packed_bits};
}

}  // namespace

DecodedTensor decode_tensor(const EncodedTensor& encoded, WeightSource& source, LimitTracker& limit_tracker) {
  DecodedTensor decoded = encoded.sparse ? decode_sparse_tensor(encoded.message, source, limit_tracker)
                                         : decode_dense_tensor(encoded.message, source);
  limit_tracker.add_constant(decoded.tensor->type());
  return decoded;
}

}  // namespace intarsia::onnx
